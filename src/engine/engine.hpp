#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "delivery/lane.hpp"
#include "engine/control.hpp"
#include "engine/counters.hpp"
#include "engine/enricher.hpp"
#include "engine/intake.hpp"
#include "engine/manifest.hpp"
#include "engine/sweeper.hpp"

namespace kite {

/// Connects sources, queue, pipeline and lanes as a manifest says. Every command that relays events
/// runs one. When it has stopped, it stops the loop.
class Engine final : SourceHost, Pinned {
 public:
  enum class Ending {
    /// `stop` was called.
    asked,
    /// The input file is read, and all its events are settled.
    drained,
    /// With an input file: a sink stayed unavailable for too long.
    gave_up,
    /// A sink's reader left.
    abandoned,
  };

  /// `input` is a file to read in place of the manifest's sources. Throws an Error if a source or a
  /// sink cannot be opened.
  Engine(Loop& loop, Manifest manifest, std::unique_ptr<queue::Queue> queue,
         const std::optional<std::string>& input);
  ~Engine();

  /// Stops taking events, gives attempts under way a few seconds, and sends the last acks. A second
  /// call skips the wait.
  void stop(Ending ending = Ending::asked);

  void reopen_sinks();

  Ending ending() const { return ending_; }
  const Counters& counters() const { return counters_; }
  /// What `kite queue stats` shows of a running kite, as JSON.
  std::string status() const;

 private:
  enum class Phase { running, finishing_attempts, interrupting, closing_sources };

  struct NamedSource {
    std::string name;
    std::unique_ptr<Source> source;
  };

  void submit(Arrival arrival) override { intake_.submit(std::move(arrival)); }
  void source_changed() override { review_soon(); }

  void open_sinks();
  void open_sources(const std::optional<std::string>& input);
  void register_sinks();

  void admitted(const Admitted& batch, std::span<Arrival> arrivals);
  void enriched(std::span<const Outcome> outcomes);
  void settled(std::span<const Outcome> outcomes);
  void removed_dead_letters(const std::vector<Seq>& seqs, std::string_view why);
  void storage_trouble(const std::optional<std::string>& trouble);
  void wake_lanes(Seq lowest);
  void apply_back_pressure();
  void answer(json::View request, const ControlServer::Reply& reply) const;

  void review_soon();
  void review();
  void review_input();
  void enter(Phase phase);
  bool sources_finished() const;
  bool lanes_idle() const;

  Loop& loop_;
  Manifest manifest_;
  std::shared_ptr<const Pipeline> pipeline_;
  std::string queue_path_;
  std::string client_id_;
  bool reads_file_;
  Counters counters_;
  std::optional<std::string> storage_trouble_;
  Phase phase_ = Phase::running;
  Ending ending_ = Ending::asked;
  std::unique_ptr<Timer> review_timer_;
  std::unique_ptr<Timer> deadline_timer_;

  queue::Storage storage_;
  Intake intake_;
  Enricher enricher_;
  Sweeper sweeper_;
  std::vector<std::unique_ptr<SinkStore>> stores_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<NamedSource> sources_;
  std::optional<ControlServer> control_;
};

}  // namespace kite
