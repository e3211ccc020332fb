#include <malloc.h>

#include "service/heap.h"

namespace corecast {

void TrimHeap() { malloc_trim(0); }

}  // namespace corecast
