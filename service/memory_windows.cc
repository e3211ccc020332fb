#include "service/memory.h"

namespace corecast {

// Windows' heap decommits free pages by itself.
void ReleaseUnusedMemory() {}

}  // namespace corecast
