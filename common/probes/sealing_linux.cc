#include "common/probes/sealing_linux.h"

#include <fcntl.h>

#include <charconv>
#include <iterator>

#include "common/probes/system_call_linux.h"

namespace corecast::probe {

int SealForSharing(int fd) {
  constexpr int kFixedSize = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
  constexpr int kNoNewWriters = 0x10;  // F_SEAL_FUTURE_WRITE, which glibc 2.28 lacks.
  if (SystemCall(SYS_fcntl, fd, F_ADD_SEALS, kFixedSize | kNoNewWriters) == 0) return fd;
  // The mode keeps another user from opening the read-only descriptor again for writing.
  if (SystemCall(SYS_fcntl, fd, F_ADD_SEALS, kFixedSize) != 0 ||
      SystemCall(SYS_fchmod, fd, 0444) != 0) {
    return -1;
  }
  constexpr char kFolder[] = "/proc/thread-self/fd/";
  char path[sizeof(kFolder) + 10] = {};
  __builtin_memcpy(path, kFolder, sizeof(kFolder));
  std::to_chars(path + sizeof(kFolder) - 1, std::end(path) - 1, fd);
  return static_cast<int>(SystemCall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
}

}  // namespace corecast::probe
