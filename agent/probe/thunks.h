// What the thunks (thunks_*.S) define and read.
#ifndef CORECAST_AGENT_PROBE_THUNKS_H_
#define CORECAST_AGENT_PROBE_THUNKS_H_

#include <cstdint>

#include "common/probes/segment.h"

// NOLINTBEGIN(readability-identifier-naming): assembly names these.
extern "C" {

// Thunk i adds one to cell i of the current CPU's row, and jumps to corecast_targets[i]. The table
// is assembled in, so no code is made at run time.
extern const char corecast_thunks[CORECAST_MAX_SLOTS][CORECAST_THUNK_BYTES];

// Private to the process: whoever could write here could run code in it.
extern const void* corecast_targets[CORECAST_MAX_SLOTS];

// These are set before any thunk is in use.
extern corecast::probe::Segment* corecast_segment;
extern uint32_t corecast_cpu_count;
extern uint32_t corecast_cpu_method;  // x86-64: CORECAST_CPU_BY_...

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

namespace corecast::probe {

// Points the thunks at `segment`, which is zeroed memory of SegmentBytes(rows).
void StartCounting(Segment* segment, uint32_t cpus, uint32_t rows);

// Each processor has this, to learn which instructions its thunks can use. StartCounting calls it.
void ExamineProcessor();

bool IsThunk(const void* address);

}  // namespace corecast::probe

#endif  // CORECAST_AGENT_PROBE_THUNKS_H_
