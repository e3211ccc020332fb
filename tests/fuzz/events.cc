// The event syntax, as Linux's perf source and Windows' driver source read it.
#include "agent/sources/driver/driver_event.h"
#include "agent/sources/perf/event_resolver.h"
#include "common/event_list.h"
#include "service/counters/want.h"
#include "tests/fuzz/fuzz.h"

namespace corecast {
namespace {

// A source leaves an unknown name to the next one without a word.
void RequireReasonIfKnown(const absl::Status& status) {
  if (!absl::IsNotFound(status)) RequireReason(status);
}

}  // namespace

CORECAST_FUZZER(Events) {
  // The test writes a PMU's description there.
  static EventResolver resolver(std::filesystem::current_path(), {.is_p6 = true});
  DriverFacts facts;
  facts.info.usable_counters = kernel::kGeneralMask;
  facts.events = {{.name = "cycles", .id = 0x3c}, {.name = "inst_retired", .id = 0xc0}};
  for (const std::string& event : SplitEventList(input)) {
    RequireReason(ParseWant(event, {}).status());
    RequireReasonIfKnown(resolver.Resolve(event).status());
    for (const auto kind : {kernel::PmuKind::kIntel, kernel::PmuKind::kAmd, kernel::PmuKind::kP6}) {
      facts.info.pmu_kind = kind;
      RequireReasonIfKnown(ResolveDriverEvent({event}, facts).status());
    }
  }
}

}  // namespace corecast
