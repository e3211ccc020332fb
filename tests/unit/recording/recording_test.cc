#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/recording/player.h"
#include "common/recording/blocks.h"
#include "common/recording/writer.h"
#include "gtest/gtest.h"
#include "third_party/grpc_versions.h"

namespace corecast {
namespace {

using Tick = std::tuple<std::string, uint64_t, uint64_t>;  // Host, epoch and sequence number.

// Two hosts over twelve blocks. One changes its columns in block 4, and one restarts in block 7.
struct Recorded {
  Recorded() {
    RecordingWriter writer({}, [this](absl::string_view block) {
      absl::StrAppend(&bytes, block);
      ends.push_back(bytes.size());
      return absl::OkStatus();
    });
    for (const char* host : {"a:1", "b:1"}) writer.AddHost(host, {});
    for (uint64_t block = 1; block <= 12; ++block) {
      for (const size_t host : {0, 1}) {
        const uint64_t epoch = host == 1 && block >= 7 ? 2 : 1;
        const uint32_t column = host == 0 && block >= 4 ? 2 : 1;
        v1::Frame frame;
        if (host == 1 && block == 7) {
          frame.mutable_reset()->set_epoch(epoch);
          writer.AddFrame(host, frame);
        }
        if (block == 1 || block == (host == 0 ? 4 : 7))
          writer.AddFrame(host, Schema(epoch, column));
        for (const uint64_t seq : {block * 2, block * 2 + 1}) {
          writer.AddFrame(host, Values(column, seq));
          blocks[{host == 0 ? "a:1" : "b:1", epoch, seq}] = block;
        }
      }
      writer.Flush();
    }
    writer.Finish({});
  }

  static v1::Frame Schema(uint64_t epoch, uint32_t id) {
    v1::Frame frame;
    frame.mutable_schema()->set_epoch(epoch);
    v1::Column& column = *frame.mutable_schema()->add_columns();
    column.set_id(id);
    column.set_kind(v1::COLUMN_KIND_COUNTER);
    column.set_type(v1::VALUE_TYPE_INTEGER);
    column.set_scope(v1::SCOPE_HOST);
    return frame;
  }

  static v1::Frame Values(uint32_t id, uint64_t seq) {
    v1::Frame frame;
    frame.mutable_snapshot()->set_seq(seq);
    v1::ColumnValues& values = *frame.mutable_snapshot()->add_columns();
    values.set_column_id(id);
    values.add_totals(seq * 100);
    return frame;
  }

  size_t WholeBlocksIn(size_t size) const {
    return std::ranges::upper_bound(ends, size) - ends.begin();
  }

  std::set<Tick> TicksOf(size_t first_block, size_t last_block, bool inside = true) const {
    std::set<Tick> ticks;
    for (const auto& [tick, block] : blocks) {
      if ((block >= first_block && block <= last_block) == inside) ticks.insert(tick);
    }
    return ticks;
  }

  std::string bytes;
  std::vector<size_t> ends;  // Of the blocks.
  std::map<Tick, size_t> blocks;
};

struct Outcome {
  std::set<Tick> snapshots;
  std::set<Tick> gaps;
  std::vector<Damage> damage;
  int resets = 0;
};

Outcome PlayAll(const std::string& bytes) {
  Outcome outcome;
  const std::unique_ptr<Player> player = Player::OpenBytes(bytes).value();
  while (const std::optional<Played> played = player->Next().value()) {
    EXPECT_EQ(played->failure, absl::OkStatus());
    if (played->damage) outcome.damage.push_back(*played->damage);
    if (played->event.reset) ++outcome.resets;
    if (const auto& snapshot = played->event.snapshot) {
      const std::string& host = player->hosts()[played->host].address;
      EXPECT_TRUE(outcome.snapshots.emplace(host, snapshot->schema->epoch(), snapshot->seq).second);
      EXPECT_EQ(snapshot->series.at(0).values.at(0).total, snapshot->seq * 100);
    }
    if (const auto& gap = played->event.gap) {
      EXPECT_EQ(gap->reason(), v1::GAP_REASON_DAMAGED_RECORDING);
      for (uint64_t seq = gap->from_seq(); seq <= gap->to_seq(); ++seq) {
        outcome.gaps.emplace(player->hosts()[played->host].address, gap->epoch(), seq);
      }
    }
  }
  return outcome;
}

TEST(Recording, AWholeOneHasNoDamage) {
  const Recorded recorded;
  const Outcome outcome = PlayAll(recorded.bytes);
  EXPECT_EQ(outcome.snapshots.size(), 48);
  EXPECT_TRUE(outcome.damage.empty() && outcome.gaps.empty());
  EXPECT_EQ(outcome.resets, 1);
}

TEST(Recording, CutAtEveryByteItOpensUpToItsLastWholeBlock) {
  const Recorded recorded;
  for (size_t size = 0; size < recorded.bytes.size(); ++size) {
    const Outcome outcome = PlayAll(recorded.bytes.substr(0, size));
    ASSERT_TRUE(outcome.snapshots == recorded.TicksOf(1, recorded.WholeBlocksIn(size))) << size;
    ASSERT_EQ(outcome.damage.size(), 1) << size;
    ASSERT_TRUE(outcome.damage[0].kind == Damage::Kind::kCut) << size;
    ASSERT_TRUE(absl::StrContains(outcome.damage[0].text, absl::StrCat("at byte ", size)));
  }
}

TEST(Recording, EveryDamagedByteCostsOnlyItsBlockAndIsNamed) {
  const Recorded recorded;
  for (size_t place = 0; place < recorded.bytes.size(); ++place) {
    const size_t block = place < RecordingHeader().size() ? 0 : recorded.WholeBlocksIn(place) + 1;
    std::string bytes = recorded.bytes;
    bytes[place] ^= static_cast<char>(1 << place % 8);
    const Outcome outcome = PlayAll(bytes);
    ASSERT_TRUE(outcome.snapshots == recorded.TicksOf(block, block, /*inside=*/false)) << place;
    ASSERT_TRUE(outcome.gaps == recorded.TicksOf(block, block)) << place;
    ASSERT_EQ(outcome.resets, 1) << place;
    ASSERT_EQ(outcome.damage.size(), 1) << place;
    const std::string name = block == 0 ? "the header" : absl::StrCat("block ", block);
    ASSERT_TRUE(absl::StartsWith(outcome.damage[0].text, name + " is damaged")) << place;
  }
}

TEST(Recording, BlocksDecodeAfterAnyRunOfLostOnes) {
  const Recorded recorded;
  for (size_t first = 1; first <= 12; ++first) {
    for (size_t last = first; last <= 12; ++last) {
      // The first keeps its header, which then claims bytes of those that are sound.
      const size_t from = (first == 1 ? RecordingHeader().size() : recorded.ends[first - 2]) + 30;
      const Outcome outcome =
          PlayAll(recorded.bytes.substr(0, from) + recorded.bytes.substr(recorded.ends[last - 1]));
      ASSERT_TRUE(outcome.snapshots == recorded.TicksOf(first, last, /*inside=*/false))
          << first << " to " << last;
      ASSERT_EQ(outcome.damage.size(), 1);
    }
  }
}

TEST(Recording, SnapshotsWhoseSchemaSurvivesNowhereAreAGap) {
  const Recorded recorded;
  // Block 4 alone, which has no copy of b's schema.
  const Outcome outcome =
      PlayAll(RecordingHeader() +
              recorded.bytes.substr(recorded.ends[2], recorded.ends[3] - recorded.ends[2]));
  std::set<Tick> covered = outcome.gaps;
  covered.insert(outcome.snapshots.begin(), outcome.snapshots.end());
  EXPECT_TRUE(covered == recorded.TicksOf(1, 4));
  EXPECT_TRUE(outcome.gaps.contains({"b:1", 1, 8}));
}

TEST(Recording, RepeatedBlocksAndASecondRecordingAreSkipped) {
  const Recorded recorded;
  const std::string& bytes = recorded.bytes;
  for (const std::string& spoiled :
       {bytes + bytes, bytes.substr(0, recorded.ends[4]) + bytes.substr(recorded.ends[2])}) {
    const Outcome outcome = PlayAll(spoiled);
    EXPECT_EQ(outcome.snapshots.size(), 48);
    EXPECT_EQ(outcome.damage.size(), 1);
  }
}

TEST(Recording, AnyContentsUnderSoundChecksumsComeToAnEnd) {
  const Recorded recorded;
  BlockReader blocks = BlockReader::Open(Bytes::InMemory(recorded.bytes)).value();
  std::string contents;
  while (const auto block = blocks.Next().value()) contents += std::get<Block>(*block).contents;
  third_party::SilenceGrpc();
  std::mt19937 random(8);
  int malformed = 0;
  for (int round = 0; round < 300; ++round) {
    std::string changed = contents;
    for (int i = 0; i < 3; ++i)
      changed[random() % changed.size()] = static_cast<char>(random() % 128);
    const std::string bytes = RecordingHeader() + EncodeBlock(1, changed).value();
    const std::unique_ptr<Player> player = Player::OpenBytes(bytes).value();
    while (const std::optional<Played> played = player->Next().value()) {
      malformed += played->damage && absl::StrContains(played->damage->text, "malformed") ? 1 : 0;
    }
  }
  EXPECT_GT(malformed, 0);
}

}  // namespace
}  // namespace corecast
