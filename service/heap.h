#ifndef CORECAST_SERVICE_HEAP_H_
#define CORECAST_SERVICE_HEAP_H_

namespace corecast {

// Gives the heap's free pages back to the system. Otherwise the service stays as large as its
// busiest moment made it.
void TrimHeap();

}  // namespace corecast

#endif  // CORECAST_SERVICE_HEAP_H_
