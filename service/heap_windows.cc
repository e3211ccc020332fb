#include "service/heap.h"

namespace corecast {

// Windows' heap decommits free pages by itself.
void TrimHeap() {}

}  // namespace corecast
