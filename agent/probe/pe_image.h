// Windows only: the tables of a loaded module.
#ifndef CORECAST_AGENT_PROBE_PE_IMAGE_H_
#define CORECAST_AGENT_PROBE_PE_IMAGE_H_

#include <windows.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace corecast::probe {

class Image {
 public:
  explicit Image(HMODULE module) : base_(reinterpret_cast<char*>(module)) {}

  template <typename T>
  T* At(uint64_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }

  // Empty if the image has no such table, or isn't 64-bit code. It ends where the image does.
  template <typename T>
  std::span<T> Directory(DWORD entry) const {
    if (header().Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC || entry >= header().NumberOfRvaAndSizes) {
      return {};
    }
    const auto [offset, bytes] = header().DataDirectory[entry];
    if (offset == 0 || offset >= header().SizeOfImage) return {};
    return {At<T>(offset), std::min((bytes + sizeof(T) - 1) / sizeof(T),
                                    (header().SizeOfImage - offset) / sizeof(T))};
  }

  bool Contains(const void* address, size_t bytes = 1) const {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base_);
    return offset < header().SizeOfImage && bytes <= header().SizeOfImage - offset;
  }

  // Whether a string at `offset` ends within the image.
  bool HasText(uint64_t offset) const;

  bool Exports(const char* function) const { return FindExport(function) != 0; }
  // The function of another module that the export stands for. Empty if it is no forwarder.
  const char* ForwardedName(const char* function) const;
  // Empty if it is exported by ordinal only.
  const char* NameOfOrdinal(uint16_t ordinal) const;

 private:
  const IMAGE_OPTIONAL_HEADER64& header() const {
    return At<IMAGE_NT_HEADERS64>(At<IMAGE_DOS_HEADER>(0)->e_lfanew)->OptionalHeader;
  }

  DWORD FindExport(const char* function) const;  // Its offset, or 0.

  char* base_;
};

// Import tables also hold the addresses of data, which must stay as they are.
class CodeFinder {
 public:
  bool IsCode(const void* address);
  // Of the address last asked about. Null if that is in none.
  HMODULE module() const;

 private:
  MEMORY_BASIC_INFORMATION region_{};
};

// The module's path. Valid until the next call of either of these.
std::span<const wchar_t> ModulePath(HMODULE module);
// Its file name in UTF-8, without its folder.
const char* ModuleName(HMODULE module);

}  // namespace corecast::probe

#endif  // CORECAST_AGENT_PROBE_PE_IMAGE_H_
