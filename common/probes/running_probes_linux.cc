#include "common/probes/running_probes_linux.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace corecast {
namespace {

// Reading a process's mappings waits for as long as that process holds their lock.
constexpr absl::Duration kLongestSearch = absl::Seconds(5);

struct Search {
  absl::Mutex mutex;
  std::vector<RunningProbe> found ABSL_GUARDED_BY(mutex);
  bool done ABSL_GUARDED_BY(mutex) = false;
};

std::optional<std::pair<uint32_t, uint32_t>> DeviceOf(const UniqueFd& file) {
  struct statx status {};
  if (statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) != 0) return {};
  return std::pair(status.stx_dev_major, status.stx_dev_minor);
}

// The process can map something else there at any moment, and opening a device may have effects.
// So the file is opened only once it is known to be a memfd.
absl::StatusOr<UniqueFd> OpenMemfd(const std::string& mapping) {
  const UniqueFd place(open(mapping.c_str(), O_PATH | O_CLOEXEC));
  if (!place.valid() && (errno == EPERM || errno == EACCES)) {
    return absl::PermissionDeniedError(
        "it started before this service did; restart it, or run corecastd as root or with "
        "CAP_CHECKPOINT_RESTORE (CAP_SYS_ADMIN before Linux 5.9), CAP_SYS_PTRACE and "
        "CAP_DAC_READ_SEARCH");
  }
  if (!place.valid() || DeviceOf(place) != DeviceOf(UniqueFd(memfd_create("", MFD_CLOEXEC)))) {
    return absl::NotFoundError("it is gone");
  }
  UniqueFd file(
      open(absl::StrCat("/proc/self/fd/", place.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "cannot open its counters");
  return file;
}

absl::StatusOr<UniqueFd> FindSegment(const std::string& process, const std::string& endpoint) {
  const std::string ending = absl::StrCat(" /memfd:", endpoint, " (deleted)");
  std::ifstream maps(process + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (!absl::EndsWith(line, ending)) continue;
    return OpenMemfd(absl::StrCat(process, "/map_files/", line.substr(0, line.find(' '))));
  }
  return absl::NotFoundError("it has no probe");
}

void SearchProcesses(const std::string& endpoint, Search& search) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::error_code ignored;
  const fs::path network = fs::read_symlink("/proc/self/ns/net", ignored);
  for (fs::directory_iterator entry("/proc", error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->path().filename().native(), &pid) ||
        fs::read_symlink(entry->path() / "ns/net", ignored) != network) {
      continue;
    }
    absl::StatusOr<UniqueFd> segment = FindSegment(entry->path(), endpoint);
    if (absl::IsNotFound(segment.status())) continue;
    const absl::MutexLock lock(&search.mutex);
    search.found.push_back({pid, std::move(segment)});
  }
  const absl::MutexLock lock(&search.mutex);
  search.done = true;
}

}  // namespace

std::vector<RunningProbe> FindRunningProbes(const std::string& endpoint) {
  const auto search = std::make_shared<Search>();
  std::thread([endpoint, search] { SearchProcesses(endpoint, *search); }).detach();
  const absl::MutexLock lock(&search->mutex);
  search->mutex.AwaitWithTimeout(absl::Condition(&search->done), kLongestSearch);
  return std::exchange(search->found, {});
}

}  // namespace corecast
