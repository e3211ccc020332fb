// Calls imports three times each with every register full. Exits with 1 if one arrives changed.
#include <sys/auxv.h>

#include <cstdint>
#include <cstring>
#include <vector>

// In registers_calls_arm64.S. Each loads the registers from `sent`, and calls an import that stores
// them at `arrived`. Returns how many bytes that is.
extern "C" size_t PassRegisters(const uint8_t* sent, uint8_t* arrived);
extern "C" size_t PassSveRegisters(const uint8_t* sent, uint8_t* arrived);

namespace {

bool AllArrive(decltype(PassRegisters)* pass) {
  constexpr size_t kRoom = 16 << 10;  // For the longest vectors.
  std::vector<uint8_t> sent(kRoom);
  for (size_t call = 0; call < 3; ++call) {
    for (size_t i = 0; i < kRoom; ++i) sent[i] = 1 + (i + call) % 251;
    std::vector<uint8_t> arrived(kRoom);
    const size_t bytes = pass(sent.data(), arrived.data());
    if (std::memcmp(sent.data(), arrived.data(), bytes) != 0) return false;
  }
  return true;
}

}  // namespace

int main() {
  const bool has_sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
  return AllArrive(PassRegisters) && (!has_sve || AllArrive(PassSveRegisters)) ? 0 : 1;
}
