#include "event/key.hpp"
#include "filters/stages.hpp"

namespace kite {
namespace {

constexpr std::array<std::string_view, 2> kStrategies{"keep_last", "keep_first"};

}  // namespace

Option dedup_option() {
  return {"dedup",
          types::strict_object("Dedup",
                               {{.name = "window",
                                 .type = types::duration(Millis(0)) | authority::threshold(),
                                 .help = "For how long an event with the same key is a duplicate.",
                                 .required = true},
                                {.name = "key",
                                 .type = types::key_fields(),
                                 .help = "The fields that must all be equal.",
                                 .required = true},
                                {"strategy", types::choice(kStrategies),
                                 "Both deliver the first event. With `keep_last` each duplicate "
                                 "starts the window again.",
                                 R"("keep_last")"}}) |
              authority::restriction(Power::gate),
          "Filters repeats, before any other rule."};
}

void add_dedup(Pipeline& pipeline, const Setting& dedup) {
  if (!dedup) return;
  pipeline.dedup = {Key(dedup["key"].texts()), dedup["window"].duration(),
                    dedup["strategy"].text() == "keep_last", dedup.offset()};
}

}  // namespace kite
