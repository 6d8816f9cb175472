#include "event/key.hpp"
#include "filters/stages.hpp"

namespace kite {
namespace {

constexpr std::array<std::string_view, 2> kStrategies{"keep_last", "keep_first"};

class Dedup final : public Stage {
 public:
  explicit Dedup(const Setting& setting)
      : offset_(setting.offset()),
        key_(setting["key"].texts()),
        window_(setting["window"].duration()),
        duplicates_refresh_(setting["strategy"].text() == "keep_last") {}

  void apply(Passage& passage) const override {
    const auto key = key_.of(passage.facts);
    if (passage.trace != nullptr) {
      passage.trace->push_back({"scoring.dedup", offset_, false,
                                key ? "its key is new" : "it lacks a field of the key"});
    }
    if (!key) return;
    const Instant now = passage.record.received_at;
    const auto seen = passage.memory.recall(*key);
    // A sighting from the future means that the clock was set back.
    if (!seen || std::chrono::abs(now - seen->at) >= window_) {
      passage.memory.remember(*key, {passage.record.seq, now});
      return;
    }
    if (duplicates_refresh_) passage.memory.remember(*key, {seen->first, now});
    passage.filtered_by = fmt::format("{}{}", kDuplicateReason, seen->first);
    passage.note("it drops the event, whose key was seen within the window");
  }

 private:
  std::size_t offset_;
  Key key_;
  Millis window_;
  bool duplicates_refresh_;
};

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
  pipeline.dedup_window = dedup["window"].duration();
  pipeline.before_hooks.push_back(std::make_unique<Dedup>(dedup));
}

}  // namespace kite
