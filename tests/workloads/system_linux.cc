#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "tests/workloads/old_fmemopen_linux.h"
#include "tests/workloads/system.h"

namespace corecast {

bool PinToCpu(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  return sched_setaffinity(0, sizeof(only), &only) == 0;
}

bool PinThreadToCpu(int cpu) { return PinToCpu(cpu); }

// Only the new one opens an empty buffer.
bool CallTwoVersions() {
  char buffer = 0;
  FILE* file = fmemopen(&buffer, 0, "r");
  return file != nullptr && std::fclose(file) == 0 && OldFmemopen(&buffer, 0, "r") == nullptr;
}

bool LoadAndUnload(const char* library) {
  void* loaded = dlopen(library, RTLD_LAZY);
  return loaded != nullptr && dlclose(loaded) == 0;
}

bool RunInChild(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace corecast
