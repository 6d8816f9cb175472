#include "filters/stages.hpp"

namespace kite {
namespace {

class Routes final : public Stage {
 public:
  explicit Routes(std::vector<RoutedSink> sinks) : sinks_(std::move(sinks)) {}

  void apply(Passage& passage) const override {
    const Importance importance = passage.record.importance;
    for (const RoutedSink& sink : sinks_) {
      passage.targets.push_back(
          {sink.name, importance >= sink.threshold
                          ? ""
                          : fmt::format("importance {} is below the sink's {}", name_of(importance),
                                        name_of(sink.threshold))});
    }
  }

 private:
  std::vector<RoutedSink> sinks_;
};

}  // namespace

void add_routes(Pipeline& pipeline, std::vector<RoutedSink> sinks) {
  pipeline.after_hooks.push_back(std::make_unique<Routes>(std::move(sinks)));
}

}  // namespace kite
