#include "common/probes/process_exit_linux.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace corecast {
namespace {

// A process whose first thread has ended is a zombie too, but has other threads.
bool IsWhollyZombie(absl::string_view stat) {
  constexpr size_t kThreadsField = 17;  // Counted from the state, which follows the name.
  const size_t name_end = stat.rfind(") ");
  if (name_end == absl::string_view::npos) return false;
  const absl::string_view rest = stat.substr(name_end + 2);
  if (rest.empty() || rest[0] != 'Z') return false;
  const std::vector<absl::string_view> fields = absl::StrSplit(rest, ' ');
  return fields.size() > kThreadsField && fields[kThreadsField] == "1";
}

}  // namespace

absl::StatusOr<ProcessExit> ProcessExit::Watch(pid_t pid) {
  if (pid <= 0) {
    return absl::FailedPreconditionError(
        "cannot watch for its exit: it is outside this PID namespace; run corecastd in the host's");
  }
  ProcessExit exit;
  exit.pidfd_ = UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!exit.pidfd_.valid()) {
    if (errno == ESRCH) return exit;
    // A container's filter answers EPERM to a call that it doesn't know.
    if (errno != ENOSYS && errno != EPERM) {
      return absl::ErrnoToStatus(errno, "cannot watch for its exit");
    }
    exit.stat_ = UniqueFd(open(absl::StrCat("/proc/", pid, "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  }
  exit.pid_ = pid;
  return exit;
}

bool ProcessExit::HasHappened() const {
  if (pid_ == 0) return true;
  if (pidfd_.valid()) {
    pollfd watch{.fd = pidfd_.get(), .events = POLLIN};
    return poll(&watch, 1, 0) == 1;
  }
  // /proc may hide other users' processes. Signal 0 is never sent, and tells whether one exists.
  if (!stat_.valid()) return kill(pid_, 0) != 0 && errno == ESRCH;
  char stat[1024];
  const ssize_t bytes = pread(stat_.get(), stat, sizeof(stat), 0);
  return bytes < 0 ? errno == ESRCH : IsWhollyZombie({stat, static_cast<size_t>(bytes)});
}

}  // namespace corecast
