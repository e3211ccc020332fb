#include "tests/workloads/old_fmemopen_linux.h"

extern "C" FILE* FirstFmemopen(void* buffer, size_t size, const char* mode);
asm(".symver FirstFmemopen, fmemopen@GLIBC_2.17");

namespace corecast {

FILE* OldFmemopen(void* buffer, size_t size, const char* mode) {
  return FirstFmemopen(buffer, size, mode);
}

}  // namespace corecast
