#ifndef CORECAST_COMMON_VERSION_H_
#define CORECAST_COMMON_VERSION_H_

namespace corecast {

inline constexpr char kVersion[] = "0.2.0";

}  // namespace corecast

#endif  // CORECAST_COMMON_VERSION_H_
