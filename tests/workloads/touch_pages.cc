// touch_pages CPU PAGES: takes one page fault for each of PAGES fresh pages, on that CPU.
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "tests/workloads/system.h"

int main(int argc, char** argv) {
  const size_t page_bytes = getpagesize();
  if (argc != 3 || !corecast::PinToCpu(std::stoi(argv[1]))) return 1;
  const size_t bytes = std::stoul(argv[2]) * page_bytes;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  for (size_t offset = 0; offset < bytes; offset += page_bytes) {
    static_cast<volatile char*>(memory)[offset] = 1;
  }
  return 0;
}
