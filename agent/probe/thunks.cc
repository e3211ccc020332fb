#include "agent/probe/thunks.h"

// NOLINTBEGIN(readability-identifier-naming)
const void* corecast_targets[CORECAST_MAX_SLOTS];
corecast::probe::Segment* corecast_segment;
uint32_t corecast_cpu_count;
// NOLINTEND(readability-identifier-naming)

namespace corecast::probe {

void StartCounting(Segment* segment, uint32_t cpus, uint32_t rows) {
  segment->magic = kSegmentMagic;
  segment->cpu_count = cpus;
  segment->row_count = rows;
  segment->name_bytes_used = 1;
  corecast_segment = segment;
  corecast_cpu_count = cpus;
  ExamineProcessor();
}

bool IsThunk(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(corecast_thunks) <
         sizeof(corecast_thunks);
}

}  // namespace corecast::probe
