#include "common/recording/reader.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "google/protobuf/io/coded_stream.h"

namespace corecast {
namespace {

constexpr size_t kMaxSpareSchemaBytes = 256 << 20;

// The record at `place`, which moves past it, or to the end if it is malformed.
std::optional<rec::Record> ParseRecord(const std::string& contents, size_t& place) {
  const char* const start = contents.data() + place;
  const size_t left = contents.size() - std::exchange(place, contents.size());
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(start),
                                               static_cast<int>(left));
  uint64_t size = 0;
  if (!input.ReadVarint64(&size)) return std::nullopt;
  const size_t prefix = input.CurrentPosition();
  rec::Record record;
  if (size > left - prefix || !record.ParseFromArray(start + prefix, static_cast<int>(size))) {
    return std::nullopt;
  }
  place -= left - prefix - size;
  return record;
}

absl::Status About(const std::string& name, const absl::Status& status) {
  return {status.code(), absl::StrCat(name, " ", status.message())};
}

}  // namespace

absl::StatusOr<RecordingReader> RecordingReader::Open(const std::filesystem::path& path) {
  CORECAST_ASSIGN_OR_RETURN(std::shared_ptr<Bytes> bytes, Bytes::OfFile(path));
  return Of(std::move(bytes), QuotedPath(path));
}

absl::StatusOr<RecordingReader> RecordingReader::OpenBytes(absl::string_view bytes) {
  return Of(Bytes::InMemory(bytes), "the input");
}

absl::StatusOr<RecordingReader> RecordingReader::Of(std::shared_ptr<Bytes> bytes,
                                                    std::string name) {
  absl::StatusOr<BlockReader> blocks = BlockReader::Open(std::move(bytes));
  if (!blocks.ok()) return About(name, blocks.status());
  return RecordingReader(*std::move(blocks), std::move(name));
}

absl::StatusOr<std::optional<RecordingReader::Item>> RecordingReader::Next() {
  while (ready_.empty() && !done_) {
    if (const absl::Status status = ReadMore(); !status.ok()) return About(name_, status);
  }
  if (ready_.empty()) return std::nullopt;
  std::optional<Item> item = std::move(ready_.front());
  ready_.pop_front();
  return item;
}

absl::Status RecordingReader::ReadMore() {
  if (place_ < block_.contents.size()) {
    std::optional<rec::Record> record = ParseRecord(block_.contents, place_);
    if (record) return Take(*std::move(record));
    AddDamage({Damage::Kind::kSkipped, block_.offset,
               absl::StrCat("block ", block_.number, " (from byte ", block_.offset,
                            ") is damaged: a record is malformed, and the rest is skipped")});
    return absl::OkStatus();
  }
  CORECAST_ASSIGN_OR_RETURN(auto next, blocks_.Next());
  if (!next) {
    done_ = true;
    if (end_is_told_) return absl::OkStatus();
    AddDamage({Damage::Kind::kCut, blocks_.size(),
               absl::StrCat("the recording is cut short at byte ", blocks_.size())});
  } else if (has_end_record_) {
    // Such as a second recording, whose blocks must not pass for more of this one.
    done_ = true;
    const uint64_t offset = std::visit([](const auto& each) { return each.offset; }, *next);
    AddDamage({Damage::Kind::kSkipped, offset,
               absl::StrCat("bytes ", offset, " to ", blocks_.size() - 1,
                            " follow the recording's end, and are skipped")});
  } else if (Block* block = std::get_if<Block>(&*next)) {
    block_ = std::move(*block);
    place_ = 0;
    end_is_told_ = false;
  } else {
    AddDamage(std::get<Damage>(*std::move(next)));
    end_is_told_ = true;
  }
  return absl::OkStatus();
}

void RecordingReader::AddDamage(Damage damage) {
  if (damage.kind == Damage::Kind::kCut) {
    absl::StrAppend(&damage.text, blocks_.last_number() == 0
                                      ? "; it has no whole block"
                                      : absl::StrCat("; it is read up to its last whole block, ",
                                                     blocks_.last_number()));
  }
  ready_.emplace_back(std::move(damage));
}

absl::Status RecordingReader::Take(rec::Record record) {
  if (record.has_end()) has_end_record_ = end_is_told_ = true;
  if (record.has_start() || record.has_end()) {
    ready_.emplace_back(std::move(record));
    return absl::OkStatus();
  }
  if (record.kind_case() == rec::Record::KIND_NOT_SET) return absl::OkStatus();
  Stream& stream = streams_[record.host()];
  if (streams_.size() > kMaxRecordedHosts) {
    return absl::ResourceExhaustedError(absl::StrCat("passes the limit of ", kMaxRecordedHosts,
                                                     " hosts; record fewer in one file"));
  }
  if (record.has_checkpoint()) return CatchUp(record.host(), record.checkpoint(), stream);
  if (record.has_frame()) {
    TakeFrame(std::move(record), stream);
  } else {
    ready_.emplace_back(std::move(record));
  }
  return absl::OkStatus();
}

void RecordingReader::TakeFrame(rec::Record record, Stream& stream) {
  const v1::Frame& frame = record.frame();
  Advance(frame, stream.place);
  if (frame.has_schema() || frame.has_reset()) stream.has_schema = frame.has_schema();
  if (frame.has_snapshot() && !stream.has_schema) {
    AddGap(record.host(), stream.place.epoch(), frame.snapshot().seq(), frame.snapshot().seq());
  } else {
    ready_.emplace_back(std::move(record));
  }
}

absl::Status RecordingReader::CatchUp(const std::string& host, const rec::Checkpoint& checkpoint,
                                      Stream& stream) {
  rec::Checkpoint& place = stream.place;
  if (checkpoint.epoch() != place.epoch()) {
    if (place.epoch() != 0) {
      v1::Reset& reset = *AddFrame(host).mutable_reset();
      reset.set_requested_epoch(place.epoch());
      reset.set_epoch(checkpoint.epoch());
    }
    place.clear_last_seq();
    stream.has_schema = false;
  }
  if (checkpoint.last_seq() > place.last_seq()) {
    AddGap(host, checkpoint.epoch(), std::max(checkpoint.first_seq(), place.last_seq() + 1),
           checkpoint.last_seq());
  }
  if (checkpoint.schema_count() != place.schema_count()) {
    v1::Schema schema = checkpoint.schema();
    if (!checkpoint.has_schema()) {
      if (!spare_schemas_) CORECAST_RETURN_IF_ERROR(FindSpareSchemas());
      const auto spare = spare_schemas_->extract({host, checkpoint.schema_count()});
      if (!spare.empty()) std::ignore = schema.ParseFromString(spare.mapped());
    }
    // Right after a reset, the last schema is that of the epoch before.
    stream.has_schema = schema.epoch() != 0 && schema.epoch() == checkpoint.epoch();
    if (stream.has_schema) *AddFrame(host).mutable_schema() = std::move(schema);
  }
  place = checkpoint;
  place.clear_schema();
  return absl::OkStatus();
}

absl::Status RecordingReader::FindSpareSchemas() {
  struct Search {
    uint64_t schema_count = 0;
    bool lacks_schema = false;
  };
  std::map<std::string, Search> searches;
  for (const auto& [host, stream] : streams_) searches[host] = {stream.place.schema_count()};
  spare_schemas_.emplace();
  size_t bytes = 0;
  const auto look_at = [&](const rec::Record& record) {
    Search& search = searches[record.host()];
    if (record.frame().has_schema()) search = {search.schema_count + 1};
    if (!record.has_checkpoint()) return;
    const rec::Checkpoint& checkpoint = record.checkpoint();
    if (checkpoint.schema_count() != search.schema_count)
      search = {checkpoint.schema_count(), true};
    if (!checkpoint.has_schema() || !std::exchange(search.lacks_schema, false)) return;
    std::string& spare = (*spare_schemas_)[{record.host(), search.schema_count}];
    spare = checkpoint.schema().SerializeAsString();
    bytes += spare.size() + record.host().size() + 128;  // With its place in the map.
  };
  BlockReader later = blocks_;
  Block block = block_;
  size_t place = place_;
  // Past a limit, the snapshots that lack their schema become gaps.
  while (bytes < kMaxSpareSchemaBytes && searches.size() <= kMaxRecordedHosts + 1) {
    if (place < block.contents.size()) {
      if (const std::optional<rec::Record> record = ParseRecord(block.contents, place)) {
        look_at(*record);
      }
      continue;
    }
    CORECAST_ASSIGN_OR_RETURN(auto next, later.Next());
    if (!next) break;
    if (Block* sound = std::get_if<Block>(&*next)) {
      block = std::move(*sound);
      place = 0;
    }
  }
  return absl::OkStatus();
}

v1::Frame& RecordingReader::AddFrame(const std::string& host) {
  rec::Record& record = std::get<rec::Record>(ready_.emplace_back(rec::Record()));
  record.set_host(host);
  return *record.mutable_frame();
}

void RecordingReader::AddGap(const std::string& host, uint64_t epoch, uint64_t from, uint64_t to) {
  v1::Gap& gap = *AddFrame(host).mutable_gap();
  gap.set_epoch(epoch);
  gap.set_from_seq(from);
  gap.set_to_seq(to);
  gap.set_reason(v1::GAP_REASON_DAMAGED_RECORDING);
}

}  // namespace corecast
