// Processes for attribution to tell apart.
//
//   crowd churn CHILDREN PAGES   forks them in turn; each touches fresh pages, and exits
//   crowd reuse PID PAGES        one such child, named "heir", that has this pid; it needs root
//   crowd thread 0 PAGES         for each line of input, a thread named "worker" touches pages
//   crowd sleep CHILDREN MS      each wakes every MS, or never if that is 0, until input ends
//   crowd switch ROUNDS 0        two processes on one CPU take turns; prints ns for each switch
//   crowd fault ROUNDS PAGES     prints ns for each page fault
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <iostream>
#include <string>
#include <thread>

namespace {

void Touch(size_t pages) {
  const size_t page_bytes = getpagesize();
  const size_t bytes = pages * page_bytes;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) _exit(1);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < bytes; at += page_bytes) static_cast<volatile char*>(memory)[at] = 1;
  munmap(memory, bytes);
}

// Runs in the parent and the child. True in the parent, if all went well.
bool TouchInChild(int64_t child, const char* name, size_t pages) {
  if (child == 0) {
    prctl(PR_SET_NAME, name);
    Touch(pages);
    _exit(0);
  }
  int status = 1;
  return child > 0 && wait(&status) > 0 && status == 0;
}

bool Reuse(pid_t pid, size_t pages) {
  clone_args arguments{
      .exit_signal = SIGCHLD, .set_tid = reinterpret_cast<uintptr_t>(&pid), .set_tid_size = 1};
  return TouchInChild(syscall(SYS_clone3, &arguments, sizeof(arguments)), "heir", pages);
}

void TouchOnThread(size_t pages) {
  std::thread([pages] {
    prctl(PR_SET_NAME, "worker");
    std::cout << "ready" << std::endl;  // NOLINT(performance-avoid-endl)
    for (std::string line; std::getline(std::cin, line);) Touch(pages);
  }).join();
}

bool Sleep(int children, int period_ms) {
  for (int i = 0; i < children; ++i) {
    const pid_t child = fork();
    if (child < 0) return false;
    if (child > 0) continue;
    pollfd input{.fd = STDIN_FILENO};
    while (poll(&input, 1, period_ms == 0 ? -1 : period_ms) == 0) {
    }
    _exit(0);
  }
  std::cout << "ready" << std::endl;  // NOLINT(performance-avoid-endl)
  while (wait(nullptr) > 0) {
  }
  return true;
}

template <typename Work>
void PrintFastest(int rounds, int steps, Work work) {
  double fastest = 1e18;
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, time.count() / steps);
  }
  std::cout << fastest << '\n';
}

bool Switch(int rounds) {
  constexpr int kTrips = 100;
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  int there[2];
  int back[2];
  if (sched_setaffinity(0, sizeof(here), &here) != 0 || pipe(there) != 0 || pipe(back) != 0) {
    return false;
  }
  char byte = 0;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    _exit(0);
  }
  bool ok = true;
  PrintFastest(rounds, 2 * kTrips, [&] {
    for (int trip = 0; trip < kTrips; ++trip) {
      ok = ok && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
    }
  });
  return ok;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string mode = argv[1];
  const int count = std::stoi(argv[2]);
  const int amount = std::stoi(argv[3]);
  bool ok = true;
  if (mode == "churn") {
    for (int i = 0; i < count && ok; ++i) ok = TouchInChild(fork(), "mayfly", amount);
  } else if (mode == "reuse") {
    ok = Reuse(count, amount);
  } else if (mode == "thread") {
    TouchOnThread(amount);
  } else if (mode == "sleep") {
    ok = Sleep(count, amount);
  } else if (mode == "switch") {
    ok = Switch(count);
  } else if (mode == "fault") {
    PrintFastest(count, amount, [amount] { Touch(amount); });
  } else {
    return 2;
  }
  return ok ? 0 : 1;
}
