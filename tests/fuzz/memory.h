// Linux only: input in the forms that parsers take it.
#ifndef CORECAST_TESTS_FUZZ_MEMORY_H_
#define CORECAST_TESTS_FUZZ_MEMORY_H_

#include <sys/mman.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "common/unique_fd.h"
#include "tests/fuzz/fuzz.h"

namespace corecast {

// Zeros, until the next call. ASan doesn't watch mappings, so what follows them can't be read, for
// further than any 32-bit index reaches.
inline void* GuardedZeros(size_t bytes) {
  constexpr size_t kReservedBytes = size_t{1} << 39;
  static void* const memory =
      mmap(nullptr, kReservedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  static size_t used = 0;
  Require(madvise(memory, used, MADV_DONTNEED) == 0 && mprotect(memory, used, PROT_NONE) == 0 &&
              mprotect(memory, bytes, PROT_READ | PROT_WRITE) == 0,
          "there is memory");
  used = bytes;
  return memory;
}

struct MemoryFile {
  explicit MemoryFile(absl::string_view bytes) {
    Require(write(fd.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "there is memory");
  }

  const UniqueFd fd{memfd_create("fuzz", MFD_CLOEXEC)};
  const std::string path = "/proc/self/fd/" + std::to_string(fd.get());
};

// An empty folder, for parsers that choose their files' names.
struct ScratchFolder {
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "corecast-fuzz-XXXXXX";
    Require(mkdtemp(name.data()) != nullptr, "there is a folder");
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  void Write(const std::filesystem::path& name, absl::string_view contents) const {
    std::filesystem::create_directories((path / name).parent_path());
    // Some file systems wait for the disk when a file is written over.
    std::filesystem::remove(path / name);
    Require((std::ofstream(path / name) << contents << std::flush).good(), "there is room");
  }

  std::filesystem::path path;
};

}  // namespace corecast

#endif  // CORECAST_TESTS_FUZZ_MEMORY_H_
