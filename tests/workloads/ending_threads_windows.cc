// ending_threads STATUS: exits with that status while its other threads are ending.
#include <windows.h>

#include <string>

namespace {

DWORD WINAPI AwaitEvent(void* event) { return WaitForSingleObject(event, INFINITE); }

}  // namespace

int main(int argc, char** argv) {
  constexpr int kThreads = 4;
  constexpr DWORD kStartMs = 5;
  if (argc != 2) return 1;
  const int status = std::stoi(argv[1]);
  HANDLE event = CreateEventW(nullptr, /*bManualReset=*/TRUE, /*bInitialState=*/FALSE, nullptr);
  for (int i = 0; i < kThreads; ++i) {
    if (CreateThread(nullptr, 0, AwaitEvent, event, 0, nullptr) == nullptr) return 1;
  }
  Sleep(kStartMs);
  SetEvent(event);
  return status;
}
