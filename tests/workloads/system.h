// Each returns whether it worked.
#ifndef CORECAST_TESTS_WORKLOADS_SYSTEM_H_
#define CORECAST_TESTS_WORKLOADS_SYSTEM_H_

#include <functional>

namespace corecast {

// Also binds the threads that start later.
bool PinToCpu(int cpu);

// Binds this thread alone.
bool PinThreadToCpu(int cpu);

// Linux: calls two versions of fmemopen, once each, and checks that each did what it should.
bool CallTwoVersions();

bool LoadAndUnload(const char* library);

// Runs `work` in a forked child, and waits for it.
bool RunInChild(const std::function<bool()>& work);

}  // namespace corecast

#endif  // CORECAST_TESTS_WORKLOADS_SYSTEM_H_
