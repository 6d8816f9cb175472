#include <array>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "event/variables.hpp"
#include "lib/templates/prompt.hpp"
#include "manifest/document.hpp"
#include "manifest/grants.hpp"
#include "manifest/kill_after.hpp"
#include "sinks/skill_loop/driver.hpp"

namespace kite {
namespace {

using namespace skill_loop;

constexpr std::size_t kRunIdBytes = 4;
constexpr std::size_t kMaxAboutBytes = 80;
constexpr std::array<std::string_view, 2> kOverlaps{"skip", "wait"};
constexpr std::string_view kDefaultPrompt =
    "{{ event.kitesummary }}\nEvent type: {{ event.type }}\nEvent id: {{ event.id }}";

class SkillLoopSink final : public Sink {
 public:
  SkillLoopSink(const Setting& setting, const SinkContext& context)
      : loop_(context.loop),
        host_(context.host),
        store_(context.store),
        queue_path_(context.queue_path),
        workflow_(setting["config"]),
        prompt_(Prompt::of(setting).value_or(Prompt(kDefaultPrompt))),
        inherited_(granted_names(setting["env"])),
        kill_after_(setting["kill_after"].duration()),
        skips_overlaps_(setting["overlap"].text() == "skip") {
    if (setting["entrypoint"]) workflow_.entrypoint = setting["entrypoint"].word();
    if (setting["max_iterations"]) workflow_.max_iterations = setting["max_iterations"].count();
  }

  SinkTraits traits() const override { return {.sync_each_verdict = true}; }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    Command command{.variables = event_variables(delivery, queue_path_),
                    .inherited = inherited_,
                    .folder = folder_of(workflow_.path),
                    .kill_after = kill_after_};
    command.variables.emplace_back("KITE_IMPORTANCE", name_of(delivery.importance));
    Run first{.id = to_hex(random_bytes(kRunIdBytes)),
              .config = workflow_.path,
              .skill = workflow_.entrypoint,
              .input = std::string(trim(prompt_.render(delivery, kMaxInputBytes))),
              .max_iterations = workflow_.max_iterations};
    first.about = clip(first.input.substr(0, first.input.find('\n')), kMaxAboutBytes);
    const bool overlaps =
        skips_overlaps_ && !delivery.replayed && delivery.arrival_uptime < last_ended_at_;
    return std::make_unique<Driver>(
        Driver::Setup{loop_, host_, store_, workflow_, std::move(command), std::move(first),
                      overlaps ? "it arrived before the previous run had ended" : ""},
        delivery, [this, done = std::move(done)](Verdict verdict) {
          if (verdict.kind != Verdict::Kind::skipped && verdict.kind != Verdict::Kind::unavailable)
            last_ended_at_ = loop_.uptime();
          done(std::move(verdict));
        });
  }

 private:
  Loop& loop_;
  const SinkHost& host_;
  SinkStore& store_;
  std::string queue_path_;
  Workflow workflow_;
  Prompt prompt_;
  std::optional<std::vector<std::string>> inherited_;
  Millis kill_after_;
  bool skips_overlaps_;
  Millis last_ended_at_ = Millis::min();
};

void check_sink(const Setting& sink, Diagnostics& diagnostics) {
  without_effect({"envelope"})(sink, diagnostics);
  if (const Checked* file = sink["config"].file())
    check_skill_exists(sink["entrypoint"], file->root["skills"], diagnostics);
  if (sink["overlap"].text() == "skip" && sink["concurrency"].count() > 1) {
    diagnostics.error(sink["overlap"], R"(runs that never overlap need a "concurrency" of 1)");
  }
  if (sink["overlap"].text() == "skip" && (sink["approve"] || sink["supersede"])) {
    diagnostics.error(
        sink["overlap"],
        R"(it would skip the events that "approve" or "supersede" let go after a run)");
  }
}

}  // namespace

SinkKind skill_loop_sink() {
  return {
      .declaration =
          {.name = "skill_loop",
           .help = "Runs a skill-loop workflow for each event.",
           .fields = {{.name = "config",
                       .type = types::file_of(workflow_type()) | authority::over(Power::executor),
                       .help = "The workflow's YAML file.",
                       .required = true},
                      prompt_option(
                          "The first skill's input. Without it, the event's summary, type and id."),
                      grant_option(),
                      kill_after_option(kAgentKillAfter),
                      {"entrypoint", types::word(),
                       "In place of the workflow's `default_entrypoint`."},
                      {"max_iterations", types::count(1) | authority::amount(),
                       "In place of the workflow's."},
                      {"overlap", types::choice(kOverlaps) | authority::amount(Power::gate),
                       "What becomes of an event that arrives during a run.", R"("wait")"}},
           .check = check_sink,
           .power = Power::executor},
      .open = open_sink<SkillLoopSink>,
      .runs_commands = true};
}

}  // namespace kite
