#include "agent/profile/library/loaded_object_linux.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace corecast::profile {

// glibc 2.35's struct dl_find_object, and the function that fills it without a lock.
struct FoundObject {
  uint64_t flags;
  uintptr_t start;
  uintptr_t end;
  const link_map* map;
  uint64_t rest[8];
};
int FindObject(uintptr_t address, FoundObject* found) __asm__("_dl_find_object")
    __attribute__((weak));

namespace {

bool avoids_loaders_lock = false;

std::optional<LoadedObject> IfItHolds(uintptr_t address, uintptr_t bias, const char* path,
                                      std::span<const Elf64_Phdr> segments) {
  LoadedObject object{UINTPTR_MAX, 0, bias, path};
  bool holds = false;  // The gaps between the loader's own segments may have other libraries.
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    object.start = std::min(object.start, bias + segment.p_vaddr);
    object.end = std::max(object.end, bias + segment.p_vaddr + segment.p_memsz);
    if (address - (bias + segment.p_vaddr) < segment.p_memsz) holds = true;
  }
  if (!holds) return std::nullopt;
  return object;
}

std::optional<LoadedObject> SearchUnderLock(uintptr_t address) {
  struct Search {
    uintptr_t address;
    std::optional<LoadedObject> found;
  } search{address};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        auto& [sought, found] = *static_cast<Search*>(data);
        found = IfItHolds(sought, info->dlpi_addr, info->dlpi_name,
                          {info->dlpi_phdr, info->dlpi_phnum});
        return found ? 1 : 0;
      },
      &search);
  return search.found;
}

// A library's header is at its bias, unless it was linked for an address. Then nothing may be
// mapped there, which mincore tells.
std::span<const Elf64_Phdr> SegmentsOf(const link_map& map) {
  if (map.l_prev == nullptr) {
    return {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  auto* const header = reinterpret_cast<Elf64_Ehdr*>(map.l_addr);
  unsigned char resident = 0;
  if (mincore(header, 1, &resident) != 0 || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) {
    return {};
  }
  return {reinterpret_cast<const Elf64_Phdr*>(map.l_addr + header->e_phoff), header->e_phnum};
}

// Reads the list that debuggers read. Of the libraries, it touches only the one that may have it.
std::optional<LoadedObject> SearchWithoutLock(uintptr_t address) {
  const link_map* nearest = nullptr;
  for (const link_map* map = _r_debug.r_map; map != nullptr; map = map->l_next) {
    if (map->l_addr <= address && (nearest == nullptr || map->l_addr > nearest->l_addr)) {
      nearest = map;
    }
  }
  if (nearest == nullptr) return std::nullopt;
  return IfItHolds(address, nearest->l_addr, nearest->l_name, SegmentsOf(*nearest));
}

}  // namespace

std::optional<LoadedObject> LoadedObjectAt(uintptr_t address) {
  if (&FindObject == nullptr) {
    return avoids_loaders_lock ? SearchWithoutLock(address) : SearchUnderLock(address);
  }
  FoundObject found;
  if (FindObject(address, &found) != 0) return std::nullopt;
  return LoadedObject{found.start, found.end, found.map->l_addr, found.map->l_name};
}

void AvoidLoadersLock() { avoids_loaders_lock = true; }

}  // namespace corecast::profile
