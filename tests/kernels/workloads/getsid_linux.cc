// getsid CALLS: makes that system call so many times. Nothing else in a guest makes it.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  for (uint64_t calls = std::strtoull(argv[1], nullptr, 10); calls > 0; --calls) {
    if (getsid(0) < 0) return 1;
  }
  return 0;
}
