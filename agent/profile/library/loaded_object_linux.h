#ifndef CORECAST_AGENT_PROFILE_LIBRARY_LOADED_OBJECT_LINUX_H_
#define CORECAST_AGENT_PROFILE_LIBRARY_LOADED_OBJECT_LINUX_H_

#include <cstdint>
#include <optional>

namespace corecast::profile {

// The program or a library, as the loader has mapped it.
struct LoadedObject {
  uintptr_t start;
  uintptr_t end;
  uintptr_t bias;
  const char* path;  // The loader's. Empty for the program.
};

// Before glibc 2.35 it may take the loader's lock.
std::optional<LoadedObject> LoadedObjectAt(uintptr_t address);

// For a forked child, where a thread that no longer exists may hold that lock.
void AvoidLoadersLock();

}  // namespace corecast::profile

#endif  // CORECAST_AGENT_PROFILE_LIBRARY_LOADED_OBJECT_LINUX_H_
