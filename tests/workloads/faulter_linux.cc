// faulter CPU SECONDS: takes page faults on that CPU, as fast as it can.
#include <sys/mman.h>
#include <unistd.h>

#include <ctime>
#include <string>

#include "tests/workloads/system.h"

int main(int argc, char** argv) {
  const size_t page_bytes = getpagesize();
  const size_t bytes = 256 * page_bytes;  // Less than a huge page.
  if (argc != 3 || !corecast::PinToCpu(std::stoi(argv[1]))) return 1;
  for (const time_t end = time(nullptr) + std::stoi(argv[2]); time(nullptr) < end;) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 1;
    for (size_t offset = 0; offset < bytes; offset += page_bytes) {
      static_cast<volatile char*>(memory)[offset] = 1;
    }
    munmap(memory, bytes);
  }
  return 0;
}
