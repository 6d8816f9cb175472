// Putting a manifest into force, at the start and at a reload.
#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "engine/engine.hpp"
#include "queue/deliveries.hpp"
#include "sinks/registry.hpp"

namespace kite {
namespace {

/// How long the sinks that change get to finish, before those that have are let go on meanwhile.
constexpr Millis kRoundWait{5000};
constexpr Millis kMaxReloadWait = std::chrono::minutes(10);
constexpr Millis kRestoreInterval{5000};

std::string stdio_owner_of(const Manifest& manifest) {
  for (const NamedSetting& sink : manifest.sinks()) {
    if (stdio_use_of(*sink.setting) == StdioUse::owns) return sink.fingerprint();
  }
  return {};
}

void check_reloadable(const Manifest& current, const Manifest& next) {
  if (next.name() != current.name() || next.stated_queue_path() != current.stated_queue_path()) {
    throw Error("a change to name or queue.path needs a restart");
  }
  if (stdio_owner_of(next) != stdio_owner_of(current)) {
    throw Error("a change to a sink that speaks on stdin and stdout needs a restart");
  }
}

}  // namespace

void Engine::open_parts(const Manifest& manifest, const Pipeline& pipeline) {
  lanes_.close_outside(manifest);
  lanes_.open_missing(manifest);
  // After the sinks, so that a probe that is answered means that consumers can connect.
  const auto address = overrides_.admin ? overrides_.admin : manifest.admin_address();
  if (address != admin_address_) {
    admin_.reset();
    admin_address_.reset();
    if (address)
      admin_.emplace(loop_, ListenAddress::parse(*address), storage_,
                     [this] { return snapshot(); });
    admin_address_ = address;
  }
  sources_.match(manifest, pipeline.scopes);
  Gateway::Config gateway = manifest.gateway();
  gateway.address = overrides_.listen.value_or(gateway.address);
  gateway_.apply(gateway);
  if (overrides_.on_listening && gateway_.address() != nullptr)
    overrides_.on_listening(*gateway_.address());
  apply_back_pressure();
}

void Engine::adopt_rules() {
  intake_.set_rules({pipeline_, manifest_.retention().max_size});
  sweeper_.emplace(loop_, storage_, manifest_.retention(),
                   pipeline_->dedup ? pipeline_->dedup->window : Millis(0),
                   [this](const std::vector<Seq>& seqs) {
                     removed_dead_letters(seqs, "past dead_letter_retention");
                   });
  std::vector<queue::SinkEntry> entries;
  for (const auto& [name, setting] : manifest_.sinks())
    entries.push_back({name, (*setting)["type"].text()});
  storage_.write([entries](queue::Queue& queue) { return queue::release_retyped(queue, entries); },
                 [this](bool any) {
                   if (any) wake_lanes(1);
                 });
  storage_.write(
      [entries, now = loop_.now()](queue::Queue& queue) {
        return queue::register_sinks(queue, entries, now);
      },
      [this](const std::vector<queue::Orphans>& all) {
        for (const auto& [sink, count, settled_seqs] : all) {
          log::warn(
              "sink {} is no longer in the manifest: {} that waited for it became dead letters",
              sink, plural(count, "event"));
          for (const Seq seq : settled_seqs) tell_sources(seq);
        }
      });
  enricher_.use(pipeline_);
}

void Engine::reload(const std::function<Manifest()>& load) {
  if (phase_ != Phase::running) return;
  try {
    Manifest next = load();
    check_reloadable(manifest_, next);
    next.require_variables();
    for (const std::string& warning : next.warnings()) log::warn("{}", warning);
    next_manifest_ = std::move(next);
  } catch (const Error& error) {
    refuse_reload(error.what());
    return;
  }
  reload_asked_at_ = loop_.uptime();
  begin_round();
}

void Engine::pause_only(const std::vector<Lane*>& paused) {
  for (Lane* lane : lanes_.all())
    lane->set_paused(std::find(paused.begin(), paused.end(), lane) != paused.end());
}

void Engine::begin_round() {
  slow_lanes_.clear();
  pause_only(lanes_.outside(*next_manifest_));
  reload_timer_->start(kRoundWait);
  review_soon();
}

void Engine::reload_deadline_passed() {
  if (!next_manifest_) {
    restore_parts();
    return;
  }
  slow_lanes_ = lanes_.outside(*next_manifest_);
  std::erase_if(slow_lanes_, std::not_fn(&Lane::has_work_under_way));
  const Millis left = reload_asked_at_ + kMaxReloadWait - loop_.uptime();
  if (slow_lanes_.empty()) {
    review_reload();
  } else if (left > Millis(0)) {
    // Ending a command or a request would repeat it, and a slow sink must hold up no other.
    for (const Lane* lane : slow_lanes_)
      log::info("the reload waits for sink {} to finish its attempts", lane->name());
    pause_only(slow_lanes_);
    reload_timer_->start(left);
  } else {
    refuse_reload(fmt::format("sink {} did not finish within {}", slow_lanes_.front()->name(),
                              format_duration(kMaxReloadWait)));
    next_manifest_.reset();
    pause_only({});
  }
}

void Engine::review_reload() {
  if (!next_manifest_) return;
  if (!slow_lanes_.empty()) {
    if (std::none_of(slow_lanes_.begin(), slow_lanes_.end(),
                     std::mem_fn(&Lane::has_work_under_way)))
      begin_round();
    return;
  }
  const std::vector<Lane*> changing = lanes_.outside(*next_manifest_);
  const bool patient = reload_timer_->active();
  if (!std::all_of(changing.begin(), changing.end(),
                   [&](const Lane* lane) { return lane->may_close(patient); }))
    return;

  reload_timer_->stop();
  const Manifest next = std::move(*next_manifest_);
  next_manifest_.reset();
  try {
    auto pipeline = next.build_pipeline();
    open_parts(next, *pipeline);
    pipeline_ = std::move(pipeline);
  } catch (const Error& error) {
    refuse_reload(error.what());
    restore_parts();
    return;
  }
  manifest_ = next;
  adopt_rules();
  counters_.add("reloads");
  log::info("reloaded the manifest");
}

void Engine::restore_parts() {
  try {
    open_parts(manifest_, *pipeline_);
  } catch (const Error& error) {
    log::error("cannot reopen all of the last good manifest, and will try again: {}", error.what());
    reload_timer_->start(kRestoreInterval);
  }
}

void Engine::refuse_reload(std::string_view why) {
  for (const std::string_view line : split(why, '\n')) log::error("{}", line);
  log::error("the reload is refused: the last good manifest stays in force");
  counters_.add("reloads_refused");
}

void Engine::reopen_sinks() {
  for (Lane* lane : lanes_.all()) lane->reopen();
}

}  // namespace kite
