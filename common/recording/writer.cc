#include "common/recording/writer.h"

#include <bit>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/recording/blocks.h"
#include "google/protobuf/io/coded_stream.h"

namespace corecast {
namespace {

// Larger blocks compress no better, since deflate looks back 32 KiB, and damage would cost more.
constexpr size_t kFullBlockBytes = 256 << 10;
constexpr uint64_t kCopyPeriod = 64;  // In blocks.

// What later blocks depend on is copied into the 1st, 2nd, 4th ... of them, so that a run of
// damaged blocks is soon followed by a copy.
bool IsCopyDue(uint64_t age) { return std::has_single_bit(age) || age % kCopyPeriod == 0; }

}  // namespace

size_t RecordingWriter::AddHost(std::string address, const rec::Facts& facts) {
  Host& host = hosts_.emplace_back(Host{std::move(address), facts.SerializeAsString()});
  Enter(host, /*copy_all=*/true);
  host.facts_age = 0;
  FlushIfFull();
  return hosts_.size() - 1;
}

void RecordingWriter::AddFrame(size_t host, const v1::Frame& frame) {
  if (frame.has_heartbeat()) return;
  Host& owner = hosts_[host];
  Enter(owner);
  // A schema's last copy follows the last snapshot that needs it.
  if (frame.has_schema() && owner.schema_age > 0 && owner.place.schema_count() > 0) {
    AppendCheckpoint(owner, /*with_schema=*/true);
  }
  rec::Record record;
  record.set_host(owner.address);
  // Borrowed, since a copy would cost more than all the rest.
  record.unsafe_arena_set_allocated_frame(const_cast<v1::Frame*>(&frame));
  Append(record);
  (void)record.unsafe_arena_release_frame();
  Advance(frame, owner.place);
  if (frame.has_schema()) {
    owner.schema = frame.schema().SerializeAsString();
    owner.schema_age = 0;
  }
  FlushIfFull();
}

void RecordingWriter::AddInfo(size_t host, const v1::GetInfoResponse& info) {
  Host& owner = hosts_[host];
  Enter(owner);
  rec::Facts facts;
  std::ignore = facts.ParseFromString(owner.facts);
  *facts.mutable_info() = info;
  owner.facts = facts.SerializeAsString();
  owner.facts_age = 0;
  AppendFacts(owner);
  FlushIfFull();
}

void RecordingWriter::Add(size_t host, rec::Record record) {
  Enter(hosts_[host]);
  record.set_host(hosts_[host].address);
  Append(record);
  FlushIfFull();
}

void RecordingWriter::Flush() {
  const std::string contents = std::exchange(block_, "");
  if (contents.empty() || !status_.ok()) return;
  if (contents.size() > kMaxBlockBytes || number_ == UINT32_MAX) {
    status_ = absl::ResourceExhaustedError(
        absl::StrCat("the recording passes the limit of ", UINT32_MAX - 1, " blocks of ",
                     kMaxBlockBytes >> 20, " MiB; record less in one file"));
    return;
  }
  const absl::StatusOr<std::string> block = EncodeBlock(number_, contents);
  status_ = block.ok() ? sink_(number_ == 1 ? RecordingHeader() + *block : *block) : block.status();
  ++number_;
}

// The closing blocks hold no snapshot, and tell of the loss of any that came before them.
void RecordingWriter::Finish(const rec::End& end) {
  Flush();
  for (Host& host : hosts_) {
    Enter(host, /*copy_all=*/true);
    FlushIfFull();
  }
  rec::Record record;
  *record.mutable_end() = end;
  Append(record);
  Flush();
}

void RecordingWriter::BeginBlock(bool copy_all) {
  if (!block_.empty() || !(copy_all || IsCopyDue(number_ - 1))) return;
  rec::Record record;
  *record.mutable_start() = start_;
  Append(record);
}

void RecordingWriter::Enter(Host& host, bool copy_all) {
  if (std::exchange(host.last_block, number_) == number_) return;
  BeginBlock(copy_all);
  AppendCheckpoint(host, IsCopyDue(++host.schema_age) || copy_all);
  if (IsCopyDue(++host.facts_age) || copy_all) AppendFacts(host);
}

void RecordingWriter::AppendCheckpoint(const Host& host, bool with_schema) {
  rec::Record record;
  record.set_host(host.address);
  *record.mutable_checkpoint() = host.place;
  if (with_schema && host.place.schema_count() > 0) {
    std::ignore = record.mutable_checkpoint()->mutable_schema()->ParseFromString(host.schema);
  }
  Append(record);
}

void RecordingWriter::AppendFacts(const Host& host) {
  rec::Record record;
  record.set_host(host.address);
  std::ignore = record.mutable_facts()->ParseFromString(host.facts);
  Append(record);
}

void RecordingWriter::Append(const rec::Record& record) {
  using google::protobuf::io::CodedOutputStream;
  const size_t size = record.ByteSizeLong();
  const size_t start = block_.size();
  block_.resize(start + CodedOutputStream::VarintSize64(size) + size);
  std::ignore = record.SerializeWithCachedSizesToArray(CodedOutputStream::WriteVarint64ToArray(
      size, reinterpret_cast<uint8_t*>(block_.data() + start)));
}

void RecordingWriter::FlushIfFull() {
  if (block_.size() >= kFullBlockBytes) Flush();
}

}  // namespace corecast
