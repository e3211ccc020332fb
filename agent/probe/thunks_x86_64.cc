#include <cpuid.h>

#include "agent/probe/thunks.h"

uint32_t corecast_cpu_method;  // NOLINT(readability-identifier-naming)

namespace corecast::probe {

void ExamineProcessor() {
  constexpr unsigned kRdpidBit = 1U << 22;
  constexpr unsigned kRdtscpBit = 1U << 27;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ecx & kRdpidBit) != 0) {
    corecast_cpu_method = CORECAST_CPU_BY_RDPID;
  } else if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) != 0 && (edx & kRdtscpBit) != 0) {
    corecast_cpu_method = CORECAST_CPU_BY_RDTSCP;
  } else {
    corecast_cpu_method = CORECAST_CPU_BY_SYSTEM;
  }
}

}  // namespace corecast::probe
