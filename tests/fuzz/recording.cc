// A recording. Checksums would stop most changes at the door, so the input is also tried as what
// sound blocks hold, with "\n\n\n" between them and the second one lost.
#include <string>

#include "absl/strings/str_split.h"
#include "client/recording/player.h"
#include "common/recording/blocks.h"
#include "tests/fuzz/fuzz.h"
#include "third_party/grpc_versions.h"

namespace corecast {
namespace {

void PlayBytes(absl::string_view bytes) {
  const absl::StatusOr<std::unique_ptr<Player>> player = Player::OpenBytes(bytes);
  if (!player.ok()) return;
  for (auto next = (*player)->Next(); next.ok() && *next; next = (*player)->Next()) {
    const Played& played = **next;
    Require(played.damage || played.host < (*player)->hosts().size(), "an event has a host");
    if (!played.event.snapshot) continue;
    for (const Series& series : played.event.snapshot->series) {
      Require(!series.IsCpuCounter() ||
                  std::ssize(series.values) == played.event.snapshot->schema->host().cpus_size(),
              "a counter has a value for each CPU");
    }
  }
}

}  // namespace

CORECAST_FUZZER(Recording) {
  third_party::SilenceGrpc();
  PlayBytes(input);
  std::string file = RecordingHeader();
  uint32_t number = 0;
  for (const absl::string_view contents : absl::StrSplit(input, absl::MaxSplits("\n\n\n", 3))) {
    if (++number != 2) file += EncodeBlock(number, contents).value();
  }
  PlayBytes(file);
}

}  // namespace corecast
