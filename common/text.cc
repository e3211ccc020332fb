#include "common/text.h"

#include <bit>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace corecast {
namespace {

constexpr size_t kMaxQuotedBytes = 200;

bool IsHarmless(uint32_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool layout = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  const bool surrogate = c >= 0xd800 && c < 0xe000;
  return !control && !layout && !surrogate && c <= 0x10ffff;
}

// The length of the harmless, well-formed character that starts `text`, or 0.
size_t HarmlessLength(absl::string_view text) {
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};  // By length.
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return IsHarmless(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t c = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    c = c << 6 | (next & 0x3f);
  }
  return c >= kSmallest[length] && IsHarmless(c) ? length : 0;
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string out;
  while (!text.empty()) {
    if (const size_t length = HarmlessLength(text); length > 0) {
      out.append(text.begin(), text.begin() + length);
      text.remove_prefix(length);
    } else {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(text[0]));
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("'", Printable(text.substr(0, kMaxQuotedBytes)),
                      text.size() > kMaxQuotedBytes ? "...'" : "'");
}

std::filesystem::path PathFromText(absl::string_view text) {
  return std::u8string(text.begin(), text.end());
}

std::string PathText(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace corecast
