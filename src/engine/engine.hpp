#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/admin.hpp"
#include "engine/control.hpp"
#include "engine/enricher.hpp"
#include "engine/intake.hpp"
#include "engine/lanes.hpp"
#include "engine/source_notes.hpp"
#include "engine/sources.hpp"
#include "engine/sweeper.hpp"
#include "queue/changes.hpp"

namespace kite {

/// What the command line says in place of the manifest.
struct Overrides {
  /// A file to read in place of the sources.
  std::optional<std::string> input;
  std::optional<std::string> admin;
  std::optional<std::string> listen;
  /// Hears where webhooks are taken, after each start and reload. May be empty.
  std::function<void(const ListenAddress&)> on_listening;
};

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

  /// Throws an Error if a source or a sink cannot be opened.
  Engine(Loop& loop, Manifest manifest, std::unique_ptr<queue::Queue> queue, Overrides overrides);
  ~Engine();

  /// Stops taking events, gives attempts under way a few seconds, and sends the last acks. A second
  /// call skips the wait.
  void stop(Ending ending = Ending::asked);

  /// Changes over to what `load` returns, wholly or not at all. Sinks and sources that stay the
  /// same are not disturbed, and a sink that changes first finishes its attempts.
  void reload(const std::function<Manifest()>& load);
  void reopen_sinks();

  Ending ending() const { return ending_; }
  Snapshot snapshot() const;

 private:
  enum class Phase { running, finishing_attempts, interrupting, closing_sources };

  void submit(Arrival arrival) override { intake_.submit(std::move(arrival)); }
  void source_changed() override { review_soon(); }
  std::string why_not_taking() const override;
  std::size_t capacity() const override { return lanes_.capacity(); }
  void withdraw(const std::vector<Seq>& seqs, const std::string& origin,
                const OnKept& done) override;
  void look_up(const std::vector<Seq>& seqs, const OnFound& done) override;

  void admitted(const Admitted& batch, const Batch& arrivals);
  void enriched(std::span<const Outcome> outcomes);
  void settled(std::span<const Outcome> outcomes);
  void changed(const queue::Change& change, const queue::Changed& result);
  void removed_dead_letters(const std::vector<Seq>& seqs, std::string_view why);
  void storage_trouble(const std::optional<std::string>& trouble);
  void wake_lanes(Seq lowest);
  void tell_sources(Seq settled_seq);
  void apply_back_pressure();
  void answer(json::View request, const ControlServer::Reply& reply);

  /// Closes what the manifest does not have, and opens what it has. It may throw half-way.
  void open_parts(const Manifest& manifest, const Pipeline& pipeline);
  /// Makes `manifest_` and `pipeline_` the rules. It cannot fail.
  void adopt_rules();
  void pause_only(const std::vector<Lane*>& paused);
  void begin_round();
  void reload_deadline_passed();
  void restore_parts();
  void review_reload();
  void refuse_reload(std::string_view why);

  void review_soon();
  void review();
  void review_input();
  void deadline_passed();
  void enter(Phase phase);
  bool lanes_idle() const;

  Loop& loop_;
  Manifest manifest_;
  std::shared_ptr<const Pipeline> pipeline_;
  /// A reload that waits for the sinks that it changes.
  std::optional<Manifest> next_manifest_;
  Millis reload_asked_at_{};
  /// Those of them that took longer than a round.
  std::vector<Lane*> slow_lanes_;
  Overrides overrides_;
  std::string queue_path_;
  std::string client_id_;
  Counters counters_;
  std::optional<std::string> storage_trouble_;
  Phase phase_ = Phase::running;
  Ending ending_ = Ending::asked;
  std::unique_ptr<Timer> review_timer_;
  std::unique_ptr<Timer> deadline_timer_;
  std::unique_ptr<Timer> reload_timer_;

  queue::Storage storage_;
  Intake intake_;
  Enricher enricher_;
  std::optional<Sweeper> sweeper_;
  Gateway gateway_;
  Lanes lanes_;
  SourceNotes source_notes_{storage_};
  Sources sources_;
  std::optional<ControlServer> control_;
  std::optional<std::string> admin_address_;
  std::optional<AdminServer> admin_;
};

}  // namespace kite
