// What the fuzzers have in common.
#ifndef CORECAST_TESTS_FUZZ_FUZZ_H_
#define CORECAST_TESTS_FUZZ_FUZZ_H_

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

// Begins the function that tries one `input`. `name` is the file's, in CamelCase.
#define CORECAST_FUZZER(name)                                \
  void Try##name(absl::string_view input);                   \
  extern "C" int Fuzz##name(const char* data, size_t size) { \
    Try##name({data, size});                                 \
    return 0;                                                \
  }                                                          \
  void Try##name(absl::string_view input)

namespace corecast {

inline void Require(bool holds, const char* property) {
  if (holds) return;
  (void)std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}

inline void RequireReason(const absl::Status& status) {
  Require(status.ok() || !status.message().empty(), "a refusal has a reason");
}

// Fills the start of `target` from the front of `input`, as far as that lasts.
inline void TakeBytes(absl::string_view& input, void* target, size_t bytes) {
  bytes = std::min(bytes, input.size());
  std::copy_n(input.begin(), bytes, static_cast<char*>(target));
  input.remove_prefix(bytes);
}

template <typename T>
T Take(absl::string_view& input) {
  T value{};
  TakeBytes(input, &value, sizeof(value));
  return value;
}

}  // namespace corecast

#endif  // CORECAST_TESTS_FUZZ_FUZZ_H_
