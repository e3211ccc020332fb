#include <fcntl.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/probes/listener.h"
#include "common/probes/process_exit_linux.h"
#include "common/probes/running_probes_linux.h"
#include "common/status_macros.h"
#include "common/unique_fd.h"

namespace corecast {
namespace {

// A probe sends right after it connects. Past this many silent connections, the oldest goes.
constexpr size_t kMaxSilentConnections = 256;

// Processes that have no pidfd are asked whether they have ended this often, and after this many
// more have come, so that those that have ended don't take the places of new ones.
constexpr std::chrono::milliseconds kExitCheckPeriod{250};
constexpr size_t kArrivalsPerExitCheck = 16;

// An epoll event's data is its kind plus, above that, a connection's number or a pid.
enum Kind : uint64_t { kStop, kListening, kConnection, kProcess, kKinds };

absl::StatusOr<SegmentReader> MapSegment(const UniqueFd& file) {
  // Anything else could fault or block when it is read: a file that shrinks, huge pages, FUSE.
  struct statfs file_system {};
  struct stat status {};
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(file.get(), &file_system) != 0 ||
      file_system.f_type != TMPFS_MAGIC || fstat(file.get(), &status) != 0) {
    return absl::InvalidArgumentError("its probe sent no sealed memfd");
  }
  const size_t bytes = status.st_size;
  CORECAST_RETURN_IF_ERROR(SegmentReader::CheckSize(bytes));
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map its counters");
  return SegmentReader::Open(
      std::shared_ptr<void>(memory, [bytes](void* mapping) { munmap(mapping, bytes); }), bytes);
}

// Returns what recvmsg does. The kernel closes descriptors that don't fit in `control`.
ssize_t ReceiveHello(const UniqueFd& connection, probe::Unprobed& body, UniqueFd& file) {
  iovec data{&body, sizeof(body)};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t result = recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* rights = result >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
      rights->cmsg_len == CMSG_LEN(sizeof(int))) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
    file = UniqueFd(fd);
  }
  return result;
}

// A descriptor that is in an epoll set for as long as this lives. Closing it would not take it out
// while a child that is being started has a copy.
class Watched {
 public:
  Watched(const UniqueFd& epoll, UniqueFd fd, Kind kind, uint64_t key = 0)
      : epoll_(epoll.get()), fd_(std::move(fd)) {
    epoll_event event{.events = EPOLLIN, .data = {.u64 = key * kKinds + kind}};
    if (fd_.valid()) epoll_ctl(epoll_, EPOLL_CTL_ADD, fd_.get(), &event);
  }
  Watched(Watched&&) = default;
  ~Watched() {
    if (fd_.valid()) epoll_ctl(epoll_, EPOLL_CTL_DEL, fd_.get(), nullptr);
  }

  const UniqueFd& fd() const { return fd_; }

 private:
  int epoll_;  // Outlives this.
  UniqueFd fd_;
};

class SocketListener final : public ProbeListener {
 public:
  SocketListener(UniqueFd listening, UniqueFd epoll, UniqueFd stop, ProbeSink& sink,
                 const std::vector<RunningProbe>& earlier)
      : epoll_(std::move(epoll)),
        listening_(epoll_, std::move(listening), kListening),
        stop_(epoll_, std::move(stop), kStop),
        sink_(sink) {
    for (const auto& [pid, file] : earlier) {
      if (!file.ok()) {
        sink_.AddProcess({static_cast<uint32_t>(pid)}, file.status());
      } else if (struct stat status{}; fstat(file->get(), &status) == 0) {
        Admit({static_cast<uint32_t>(pid), absl::StrCat(status.st_uid)}, 0, *file);
      }
    }
    thread_ = std::jthread([this] { Run(); });
  }

  ~SocketListener() override { eventfd_write(stop_.fd().get(), 1); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Process {
    Watched pidfd;  // Not valid if the process is in `asked_`.
    ProbeSink::Id id;
    uint64_t connection;
    std::string user;
    ino_t segment;
  };

  // One event at a time, since handling one may close the descriptor of another.
  void Run() {
    while (true) {
      epoll_event event{};
      const int wait_ms = asked_.empty() ? -1 : static_cast<int>(kExitCheckPeriod.count());
      const int events = epoll_wait(epoll_.get(), &event, 1, wait_ms);
      if (events != 1) {
        FinishEnded();
        continue;
      }
      const uint64_t kind = event.data.u64 % kKinds;
      const uint64_t key = event.data.u64 / kKinds;
      if (kind == kStop) break;
      if (kind == kListening) Accept();
      if (kind == kConnection) Receive(key);
      if (kind == kProcess) Finish(static_cast<uint32_t>(key));
      if (arrivals_ >= kArrivalsPerExitCheck || Clock::now() >= next_exit_check_) FinishEnded();
    }
    int left = SOMAXCONN;
    while (left > 0 && Accept()) --left;
  }

  void FinishEnded() {
    arrivals_ = 0;
    next_exit_check_ = Clock::now() + kExitCheckPeriod;
    for (auto next = asked_.begin(); next != asked_.end();) {
      const auto& [pid, exit] = *next++;
      if (exit.HasHappened()) Finish(pid);
    }
  }

  void Finish(uint32_t pid) {
    asked_.erase(pid);
    const Process process = std::move(processes_.extract(pid).mapped());
    segments_.erase(process.segment);
    sink_.FinishProcess(process.id);
  }

  // False if nobody was waiting.
  bool Accept() {
    UniqueFd connection(
        accept4(listening_.fd().get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection.valid()) {
      if (errno != EAGAIN) absl::SleepFor(absl::Milliseconds(10));  // Out of descriptors, say.
      return false;
    }
    const uint64_t number = ++last_connection_;
    connections_.try_emplace(number, epoll_, std::move(connection), kConnection, number);
    Receive(number);
    if (connections_.size() > kMaxSilentConnections) connections_.erase(connections_.begin());
    return true;
  }

  void Receive(uint64_t number) {
    const UniqueFd& connection = connections_.at(number).fd();
    UniqueFd file;
    probe::Unprobed body{};
    const ssize_t result = ReceiveHello(connection, body, file);
    if (result < 0 && errno == EAGAIN) return;
    ucred credentials{};
    socklen_t bytes = sizeof(credentials);
    getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &bytes);
    connections_.erase(number);
    // `corecast run` connects without sending, to see whether anyone listens.
    if (result <= 0) return;
    const ProbePeer peer{static_cast<uint32_t>(credentials.pid), absl::StrCat(credentials.uid)};
    if (file.valid()) return Admit(peer, number, file);
    if (result == sizeof(body)) {
      return sink_.NoteUnprobed(peer, {body.program, strnlen(body.program, sizeof(body.program))},
                                body.obstacle);
    }
    sink_.AddProcess(peer, absl::ResourceExhaustedError(
                               "its counters didn't arrive: descriptors ran out; raise its "
                               "limit and the service's (ulimit -n, LimitNOFILE)"));
  }

  void Admit(const ProbePeer& peer, uint64_t connection, const UniqueFd& file) {
    absl::StatusOr<SegmentReader> segment = MapSegment(file);
    struct stat status {};
    // Calls count once, however many processes offer the memory that has them.
    if (segment.ok() && (fstat(file.get(), &status) != 0 || segments_.contains(status.st_ino)))
      return;
    absl::StatusOr<ProcessExit> exit = ProcessExit::Watch(static_cast<pid_t>(peer.pid));
    if (!exit.ok()) segment = exit.status();
    // A pid comes again after exec. Its latest image is the one that runs.
    const auto known = processes_.find(peer.pid);
    const bool superseded = known != processes_.end() && known->second.connection > connection;
    // Or the sender has ended and left its connection behind, and the pid is now another user's.
    if (superseded && known->second.user != peer.user) return;
    if (known != processes_.end() && !superseded && segment.ok()) Finish(peer.pid);
    const std::optional<ProbeSink::Id> id = sink_.AddProcess(peer, std::move(segment));
    if (!id) return;
    if (superseded || !exit.ok() || exit->HasHappened()) return sink_.FinishProcess(*id);
    segments_.insert(status.st_ino);
    UniqueFd pidfd = exit->TakePidfd();
    if (!pidfd.valid()) {
      asked_.emplace(peer.pid, *std::move(exit));
      ++arrivals_;
    }
    processes_.emplace(peer.pid, Process{Watched(epoll_, std::move(pidfd), kProcess, peer.pid), *id,
                                         connection, peer.user, status.st_ino});
  }

  const UniqueFd epoll_;
  const Watched listening_;
  const Watched stop_;
  ProbeSink& sink_;
  // These are the thread's.
  uint64_t last_connection_ = 0;
  std::map<uint64_t, Watched> connections_;  // Yet to send, by number.
  std::map<uint32_t, Process> processes_;    // By pid.
  std::set<ino_t> segments_;                 // Theirs.
  std::map<uint32_t, ProcessExit> asked_;    // Those that have no pidfd.
  size_t arrivals_ = 0;                      // In `asked_`, since the last check.
  Clock::time_point next_exit_check_;
  std::jthread thread_;  // Last, so that it joins before the others die.
};

}  // namespace

absl::StatusOr<std::unique_ptr<ProbeListener>> ListenForProbes(const std::string& endpoint,
                                                               ProbeSink& sink,
                                                               EarlierProbes earlier) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = endpoint.copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  UniqueFd stop(eventfd(0, EFD_CLOEXEC));
  UniqueFd listening(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!epoll.valid() || !stop.valid() || !listening.valid() ||
      bind(listening.get(), reinterpret_cast<sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + 1 + length) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0) {
    const int error = errno;
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot listen for probes on @", endpoint, ": ", std::generic_category().message(error),
        error == EADDRINUSE ? "; give this service a port that no other corecastd has" : ""));
  }
  return std::make_unique<SocketListener>(
      std::move(listening), std::move(epoll), std::move(stop), sink,
      earlier == EarlierProbes::kTakeOver ? FindRunningProbes(endpoint)
                                          : std::vector<RunningProbe>());
}

std::string ThisUser() { return absl::StrCat(geteuid()); }

bool FileNameCaseMatters() { return true; }

}  // namespace corecast
