// Makes a known number of calls through each kind of import that Windows has, and exits with the
// number of the first check that fails. With an argument it makes no delay-loaded call. The BUILD
// file makes the import libraries.
#include <windows.h>

#include <delayimp.h>

#include <thread>
#include <vector>

#include "tests/workloads/step.h"

extern "C" {
void* ApiSetHeapAlloc(HANDLE heap, DWORD flags, SIZE_T bytes);
uint16_t OrdinalHtons(uint16_t value);
void MicrosoftDelete(void* memory);
}

namespace {

LONG bindings = 0;

FARPROC WINAPI CountBindings(unsigned notification, PDelayLoadInfo /*import*/) {
  if (notification == dliNoteEndProcessing) InterlockedIncrement(&bindings);
  return nullptr;
}

}  // namespace

PfnDliHook __pfnDliNotifyHook2 = CountBindings;  // NOLINT: the helper's name for it.

int main(int argc, char** /*argv*/) {
  HANDLE heap = GetProcessHeap();
  for (int i = 0; i < 300; ++i) HeapFree(heap, 0, HeapAlloc(heap, 0, 1));
  for (int i = 0; i < 4000; ++i) HeapFree(heap, 0, ApiSetHeapAlloc(heap, 0, 1));
  for (int i = 0; i < 50; ++i) MicrosoftDelete(nullptr);
  for (int i = 0; i < 60; ++i) {
    if (OrdinalHtons(1) != 256) return 1;
  }

  if (argc > 1) return 0;
  if (GetModuleHandleW(L"step.dll") != nullptr) return 2;
  // This needs the probe: the stub that dlltool 2.40 writes loses floating-point arguments.
  for (int i = 0; i < 7; ++i) {
    if (Mix(1, 2, 3, 4, 5, 6, 7, 8, 9, 10) != 385) return 3;
  }
  if (bindings != 1 || Step(0) != 1 || bindings != 2) return 4;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int i = 0; i < 1000; ++i) Step(i);
    });
  }
  return 0;
}
