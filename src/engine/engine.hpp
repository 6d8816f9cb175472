#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/admin.hpp"
#include "engine/enricher.hpp"
#include "engine/intake.hpp"
#include "engine/lanes.hpp"
#include "engine/live_report.hpp"
#include "engine/overrides.hpp"
#include "engine/refusals.hpp"
#include "engine/reload.hpp"
#include "engine/shutdown.hpp"
#include "engine/sink_list.hpp"
#include "engine/source_notes.hpp"
#include "engine/sources.hpp"
#include "engine/sweeper.hpp"
#include "queue/changes.hpp"
#include "queue/records.hpp"

namespace kite {

/// Connects sources, queue, pipeline and lanes as a manifest says. Every command that takes in
/// events runs one. When it has stopped, it stops the loop.
class Engine final : SourceHost, Pinned {
 public:
  /// Throws an Error if a source or a sink cannot be opened.
  Engine(Loop& loop, Manifest manifest, std::unique_ptr<queue::Queue> queue, Overrides overrides);
  ~Engine();

  void stop() { shutdown_.stop(Ending::asked); }
  /// Reopens the sinks' files, and changes over to what `load` returns.
  void reload(const std::function<Manifest()>& load);
  /// Stores the change, and tells the parts that it concerns.
  void apply(const queue::Change& change, std::function<void(queue::Changed)> done);

  Ending ending() const { return shutdown_.ending(); }
  Snapshot snapshot() const;
  /// What only the running kite knows, as JSON.
  std::string report(LiveReport which) const;

 private:
  void submit(Arrival arrival) override { intake_.submit(std::move(arrival)); }
  void source_changed() override { review_soon(); }
  std::string why_not_taking() const override;
  void note_refusal(Refusal refusal) override { refusals_.add(std::move(refusal)); }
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

  /// Closes what the manifest does not have, and opens what it has. It may throw half-way.
  void open_parts(const Manifest& manifest, const Pipeline& pipeline);
  /// Makes `manifest_` and `pipeline_` the rules. It cannot fail.
  void adopt_rules();

  void change_over(const Manifest& next);
  void review_soon();
  void review();

  Loop& loop_;
  Manifest manifest_;
  std::shared_ptr<const Pipeline> pipeline_;

  Overrides overrides_;

  std::string client_id_;
  std::string queue_path_;

  queue::Records::Map stored_records_;
  Refusals refusals_;
  Counters counters_;
  std::optional<std::string> storage_trouble_;

  std::unique_ptr<Timer> review_timer_;

  queue::Storage storage_;
  Intake intake_;
  Enricher enricher_;
  std::optional<Sweeper> sweeper_;
  Gateway gateway_;
  SourceNotes source_notes_{storage_};
  queue::Records records_{storage_, std::move(stored_records_)};
  SinkList sink_list_;
  SourceContext source_context_;
  Lanes lanes_;
  Sources sources_;
  Reload reload_;
  Shutdown shutdown_;
  std::optional<std::string> admin_address_;
  std::optional<AdminServer> admin_;
};

}  // namespace kite
