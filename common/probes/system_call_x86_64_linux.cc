#include "common/probes/system_call_linux.h"

namespace corecast::probe {

int64_t EnterKernel(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e,
                    int64_t f) {
  register int64_t r10 asm("r10") = d;
  register int64_t r8 asm("r8") = e;
  register int64_t r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace corecast::probe
