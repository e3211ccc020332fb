#ifndef CORECAST_TESTS_WORKLOADS_OLD_FMEMOPEN_LINUX_H_
#define CORECAST_TESTS_WORKLOADS_OLD_FMEMOPEN_LINUX_H_

#include <cstdio>

namespace corecast {

// The version of fmemopen that glibc began with on this processor.
FILE* OldFmemopen(void* buffer, size_t size, const char* mode);

}  // namespace corecast

#endif  // CORECAST_TESTS_WORKLOADS_OLD_FMEMOPEN_LINUX_H_
