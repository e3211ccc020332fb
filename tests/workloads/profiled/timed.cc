// Built with -finstrument-functions. Makes known calls.

#include <pthread.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

#include "corecast_profile.h"
#include "tests/workloads/profiled/orders.h"

namespace work {

constexpr int kRounds = 21;

CORECAST_NOT_TIMED inline void Spin(int steps) {
  uint64_t value = 1;
  for (int i = 0; i < steps; ++i) {
    asm volatile("" : "+r"(value));
    value *= value;
  }
}

CORECAST_NOT_TIMED inline double NowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

// Loops stay loops, so that each has one call site.
CORECAST_NOT_TIMED inline int Opaque(int number) {
  asm volatile("" : "+r"(number));
  return number;
}

CORECAST_AS_WRITTEN void Leaf() { asm volatile(""); }
CORECAST_AS_WRITTEN void Left() { Leaf(); }
CORECAST_AS_WRITTEN void Right(const char* /*unused*/) { Leaf(); }
CORECAST_AS_WRITTEN void Other() { asm volatile(""); }
__attribute__((always_inline)) inline void Inlined() { Leaf(); }

CORECAST_AS_WRITTEN void TwoSites() {
  for (int i = Opaque(3); i > 0; --i) Leaf();
  for (int i = Opaque(5); i > 0; --i) Leaf();
}

CORECAST_AS_WRITTEN void Dispatch() {
  static void (*const volatile kTargets[])() = {Left, Other, Other};
  for (int i = Opaque(30); i > 0; --i) kTargets[i % 3]();
}

CORECAST_AS_WRITTEN void Known() {
  TwoSites();
  Dispatch();
  for (int i = Opaque(7); i > 0; --i) Right("");
  for (int i = Opaque(11); i > 0; --i) Inlined();
  for (int i = Opaque(13); i > 0; --i) {
    CORECAST_SCOPE("a scope");
    Leaf();
  }
}

CORECAST_AS_WRITTEN int Fibonacci(int n) { return n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2); }

void Odd(int n);
CORECAST_AS_WRITTEN void Even(int n) { n == 0 ? Spin(1'000'000) : Odd(n - 1); }
CORECAST_AS_WRITTEN void Odd(int n) { Even(n - 1); }

// Each round has functions of its own, so that a test can leave out those that were interrupted.
template <int Round>
CORECAST_AS_WRITTEN void Light() {
  Spin(50'000);
}
template <int Round>
CORECAST_AS_WRITTEN void Heavy() {
  Spin(150'000);
}
template <int Round>
CORECAST_AS_WRITTEN void Idle() {
  for (int i = Opaque(2000); i > 0; --i) Leaf();
}
template <int Round>
CORECAST_NOT_TIMED void Rounds() {
  Light<Round>();
  Heavy<Round>();
  Idle<Round>();
  if constexpr (Round + 1 < kRounds) Rounds<Round + 1>();
}

// Prints what it took, from within and then from without.
CORECAST_AS_WRITTEN void Nap() {
  const double start = NowNs();
  const timespec pause{0, 100'000'000};
  nanosleep(&pause, nullptr);
  std::printf("%.0f ", NowNs() - start);
}

// 2^N paths, through N functions.
template <int N>
CORECAST_AS_WRITTEN void Wide() {
  if constexpr (N > 0) {
    Wide<N - 1>();
    Wide<N - 1>();
  }
}

template <int N>
CORECAST_AS_WRITTEN void Deep() {
  if constexpr (N > 0) Deep<N - 1>();
}

CORECAST_AS_WRITTEN void* Worker(void* barrier) {
  pthread_barrier_wait(static_cast<pthread_barrier_t*>(barrier));
  for (int i = Opaque(10'000); i > 0; --i) Leaf();
  return nullptr;
}

CORECAST_NOT_TIMED void RunThreads() {
  pthread_t threads[64];
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 64);
  for (pthread_t& thread : threads) pthread_create(&thread, nullptr, Worker, &barrier);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

void* landing[5];
CORECAST_AS_WRITTEN void Jumper() { __builtin_longjmp(landing, 1); }
CORECAST_AS_WRITTEN void Passed() { Jumper(); }
CORECAST_AS_WRITTEN void Thrower() { throw 1; }
CORECAST_AS_WRITTEN void Roomy() {
  char room[2000];
  asm volatile("" : : "r"(room) : "memory");
}

CORECAST_AS_WRITTEN void Escapes() {
  static int i = 0;
  for (i = 0; i < 100; ++i) {
    if (__builtin_setjmp(landing) == 0) Passed();
    if (i % 2 == 0) Roomy();
    try {
      Thrower();
    } catch (int) {
      Leaf();
    }
  }
}

CORECAST_AS_WRITTEN void Waiting() { AwaitLine(); }

CORECAST_NOT_TIMED bool Obey(const char* order) {
  if (ValueOf(order, "known")) {
    Known();
  } else if (ValueOf(order, "recurse")) {
    std::printf("%d\n", Fibonacci(Opaque(20)));
    Even(Opaque(5000));
  } else if (ValueOf(order, "rounds")) {
    Rounds<0>();
  } else if (ValueOf(order, "nap")) {
    const double start = NowNs();
    Nap();
    std::printf("%.0f\n", NowNs() - start);
  } else if (ValueOf(order, "wide")) {
    Wide<19>();
  } else if (ValueOf(order, "deep")) {
    Deep<520>();
  } else if (ValueOf(order, "threads")) {
    RunThreads();
  } else if (ValueOf(order, "escape")) {
    Escapes();
  } else if (ValueOf(order, "wait")) {
    Waiting();
  } else if (const char* name = ValueOf(order, "scope")) {
    CORECAST_SCOPE(name);
    Spin(10'000);
  } else if (const char* on = ValueOf(order, "timing")) {
    std::printf("was %d\n", corecast_timing_set(on[0] == '1' ? 1 : 0));
  } else if (const char* status = ValueOf(order, "exit")) {
    std::exit(static_cast<int>(std::strtol(status, nullptr, 10)));
  } else {
    return ObeySystemOrder(order);
  }
  return true;
}

}  // namespace work

// NOLINTNEXTLINE(bugprone-exception-escape): Escapes catches what it throws.
int main(int count, char** orders) {
  for (int i = 1; i < count; ++i) {
    if (!work::Obey(orders[i])) return 2;
  }
  return 0;
}
