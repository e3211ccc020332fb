#include <malloc.h>

#include "absl/strings/str_cat.h"
#include "tests/mock/mock_service.h"
#include "tests/unit/matchers.h"
#include "tests/unit/mock/raw_stream.h"

namespace corecast {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kHistoryBytes = 4 * kMiB;
constexpr uint64_t kTicks = 800;  // Of about 50 kB each.

int64_t HeapBytes() {
  const struct mallinfo heap = mallinfo();  // glibc 2.28 has only this one, of 32 bits.
  return int64_t{heap.uordblks} + heap.hblkhd;
}

TEST(SlowReader, CostsTheOthersNothingAndIsToldWhatItLost) {
  // Attribution has a history, and a limit, of its own.
  const std::string config =
      absl::StrCat("attribution.mode = 'off'\nlimits.history_bytes = ", kHistoryBytes);
  const auto mock = MockService::Start({.scenario = "cpus = 1024", .config = config}).value();
  RawStream stalled(mock->address());
  RawStream steady(mock->address());

  // The steady reader has each snapshot before the next tick, so none waits for the stalled one.
  const int64_t heap_before = HeapBytes();
  std::vector<size_t> hashes = {0};  // By sequence number.
  const auto hash = [](const v1::Frame& frame) {
    return std::hash<std::string>()(frame.SerializeAsString());
  };
  int64_t streamed_bytes = 0;
  for (uint64_t seq = 1; seq <= kTicks; ++seq) {
    ASSERT_OK(mock->Advance(absl::Seconds(1)));
    if (seq == 1) {
      ASSERT_TRUE(steady.Next().value().has_schema());
    }
    const v1::Frame frame = steady.Next().value();
    ASSERT_EQ(frame.snapshot().seq(), seq);
    ASSERT_EQ(frame.snapshot().time().seconds(), absl::ToUnixSeconds(mock->Now()));
    hashes.push_back(hash(frame));
    streamed_bytes += frame.ByteSizeLong();
  }
  ASSERT_GT(streamed_bytes, 8 * kHistoryBytes);
  // The ring, a batch in flight for each stream, and the counters' own state.
  EXPECT_LT(HeapBytes() - heap_before, kHistoryBytes + 2 * kMiB);

  // It lost just what had left the ring: its stream goes on where the history begins.
  v1::SubscribeRequest whole_history;
  whole_history.mutable_since()->set_seconds(kTicks);
  RawStream late(mock->address(), whole_history);
  ASSERT_TRUE(late.Next().value().has_schema());
  const uint64_t oldest = late.Next().value().snapshot().seq();

  const uint64_t epoch = stalled.Next().value().schema().epoch();
  int gaps = 0;
  for (uint64_t seq = 1; seq <= kTicks; ++seq) {
    const v1::Frame frame = stalled.Next().value();
    if (!frame.has_gap()) {
      ASSERT_EQ(hash(frame), hashes[seq]) << seq;
      continue;
    }
    ++gaps;
    EXPECT_EQ(frame.gap().reason(), v1::GAP_REASON_SLOW_READER);
    EXPECT_EQ(frame.gap().epoch(), epoch);
    ASSERT_EQ(frame.gap().from_seq(), seq);
    ASSERT_EQ(seq = frame.gap().to_seq(), oldest - 1);
  }
  EXPECT_EQ(gaps, 1);
}

}  // namespace
}  // namespace corecast
