// System calls for code inside other people's programs. They need no C library, leave errno alone,
// and are no cancellation points.
#ifndef CORECAST_COMMON_PROBES_SYSTEM_CALL_LINUX_H_
#define CORECAST_COMMON_PROBES_SYSTEM_CALL_LINUX_H_

#include <sys/syscall.h>

#include <cstdint>
#include <type_traits>

namespace corecast::probe {

// Each processor has this.
int64_t EnterKernel(int64_t number, int64_t a = 0, int64_t b = 0, int64_t c = 0, int64_t d = 0,
                    int64_t e = 0, int64_t f = 0);

template <typename T>
int64_t AsRegister(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<int64_t>(value);
  } else {
    return static_cast<int64_t>(value);
  }
}

// On failure, the error's number negated.
template <typename... Arguments>
int64_t SystemCall(int64_t number, Arguments... arguments) {
  return EnterKernel(number, AsRegister(arguments)...);
}

}  // namespace corecast::probe

#endif  // CORECAST_COMMON_PROBES_SYSTEM_CALL_LINUX_H_
