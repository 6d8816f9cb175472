#include <array>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "event/key.hpp"
#include "event/variables.hpp"
#include "json/build.hpp"
#include "lib/agents/agent_call.hpp"
#include "lib/templates/prompt.hpp"
#include "manifest/document.hpp"
#include "manifest/kill_after.hpp"

namespace kite {
namespace {

using agents::AgentCall;
using agents::Session;
using Kind = AgentCall::Ending::Kind;

constexpr std::array<std::string_view, 2> kSessionModes{"fresh", "reuse"};

std::string note_of(const Session& session) {
  return json::Object()
      .add("id", session.id)
      .add("nanos", session.total.nanos)
      .add("tokens", session.total.tokens)
      .text();
}

Session session_in(std::string_view note) {
  const json::View object(note);
  return {object["id"].text(),
          {object["nanos"].unsigned_integer(), object["tokens"].unsigned_integer()}};
}

Verdict verdict_for(const AgentCall::Ending& ending) {
  if (ending.kind == Kind::answered) return Verdict::delivered("the agent has finished");
  return ending.kind == Kind::unavailable || ending.kind == Kind::not_started
             ? Verdict::unavailable(ending.failure)
             : Verdict::failed(ending.failure);
}

class AgentRun final : public Attempt {
 public:
  /// `session_key` is nothing if the session is not to be kept.
  AgentRun(Loop& loop, SinkStore& store, AgentCall::Setup setup, const Event& event,
           std::optional<std::string> session_key, Done done)
      : loop_(loop),
        store_(store),
        setup_(std::move(setup)),
        session_key_(std::move(session_key)),
        done_(std::move(done)) {
    const std::string path = folder_.path() + "/event.json";
    write_file(path, event.bytes());
    setup_.command.variables.emplace_back("KITE_EVENT_FILE", path);
    if (session_key_) {
      store_.read_session(*session_key_,
                          lifetime_.bind([this](const std::string& note) { begin(note); }));
    } else {
      begin("");
    }
  }

  bool interrupt() override {
    if (call_) call_->interrupt();
    return call_.has_value();
  }

  Yield yield() const override { return call_ ? call_->yield() : Yield(); }

 private:
  void begin(const std::string& note) {
    setup_.session = session_in(note);
    call_.emplace(loop_, setup_, std::bind_front(&AgentRun::end, this));
  }

  void end(const AgentCall::Ending& ending) {
    // Each probe of an outage would leave its prompt in a session that has nothing else.
    const bool is_empty = ending.session.id.empty() ||
                          (ending.kind == Kind::unavailable && ending.session.total == Cost());
    if (!session_key_ || is_empty) {
      done_(verdict_for(ending));
      return;
    }
    store_.save_session(*session_key_, note_of(ending.session),
                        lifetime_.bind([this, verdict = verdict_for(ending)] { done_(verdict); }));
  }

  Loop& loop_;
  SinkStore& store_;
  AgentCall::Setup setup_;
  std::optional<std::string> session_key_;
  Done done_;
  TemporaryFolder folder_;
  std::optional<AgentCall> call_;
  Lifetime lifetime_;
};

class AgentSink final : public Sink {
 public:
  AgentSink(const Setting& setting, const SinkContext& context)
      : loop_(context.loop),
        store_(context.store),
        queue_path_(context.queue_path),
        name_(context.name),
        agent_(setting),
        prompt_(setting["prompt"].text()),
        names_command_(trim(setting["prompt"].text()).starts_with('/')),
        folder_(setting["cwd"].text()),
        idle_timeout_(setting["idle_timeout"].duration()),
        kill_after_(setting["kill_after"].duration()) {
    if (setting["session_mode"].text() == "reuse")
      session_key_.emplace(setting["order_by"].texts());
  }

  SinkTraits traits() const override { return {.sync_each_verdict = true}; }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    // Starting the program there would fail in the same words as a missing program.
    if (std::error_code error; !folder_.empty() && !std::filesystem::is_directory(folder_, error))
      throw Error(R"(the "cwd" {} is not a folder)", folder_);
    Command command{.variables = event_variables(delivery, queue_path_),
                    .folder = folder_,
                    .kill_after = kill_after_};
    command.variables.emplace_back("KITE_IMPORTANCE", name_of(delivery.importance));
    command.variables.emplace_back("KITE_ATTEMPT", std::to_string(delivery.attempt));
    return std::make_unique<AgentRun>(
        loop_, store_,
        AgentCall::Setup{.agent = agent_,
                         .label = fmt::format("sink {}: #{}", name_, delivery.seq),
                         .command = std::move(command),
                         .prompt = prompt_for(delivery),
                         .idle_timeout = idle_timeout_},
        *delivery.event, session_key_of(delivery), std::move(done));
  }

 private:
  std::string prompt_for(const Delivery& delivery) const {
    const std::string prompt = prompt_.render(delivery, agents::kMaxPromptBytes);
    // Only the manifest may choose one of the program's own commands.
    return !names_command_ && trim(prompt).starts_with('/') ? "Event: " + prompt : prompt;
  }

  std::optional<std::string> session_key_of(const Delivery& delivery) const {
    Facts facts(*delivery.event);
    const auto key = session_key_ ? session_key_->of(facts) : std::nullopt;
    // No program knows another's sessions.
    return key ? std::optional(std::string(agent_.runtime().name) + *key) : std::nullopt;
  }

  Loop& loop_;
  SinkStore& store_;
  std::string queue_path_;
  std::string name_;
  agents::Agent agent_;
  Prompt prompt_;
  bool names_command_;
  std::string folder_;
  Millis idle_timeout_;
  Millis kill_after_;
  /// Only if sessions are reused.
  std::optional<Key> session_key_;
};

void check_agent(const Setting& sink, Diagnostics& diagnostics) {
  without_effect({"envelope"})(sink, diagnostics);
  if (sink["session_mode"].text() == "reuse" && !sink["order_by"] &&
      sink["concurrency"].count() > 1) {
    diagnostics.error(sink["session_mode"],
                      R"(without "order_by", several agents would share one session at once)");
  }
}

Options fields() {
  Option prompt = prompt_option("What the agent is asked.");
  prompt.required = true;
  Options all = agents::agent_options();
  all.insert(all.begin(), std::move(prompt));
  all.insert(
      all.end(),
      {{"cwd", types::text("path") | authority::over(Power::executor),
        "Where it runs. Without it, in kite's working directory."},
       {"session_mode", types::choice(kSessionModes) | authority::over(Power::executor),
        "A new session for each event, or one for each `order_by` value.", R"("fresh")"},
       {"idle_timeout", types::duration() | authority::amount(),
        "An agent that prints nothing for this long is ended, and the attempt fails.", R"("15m")"},
       kill_after_option(kAgentKillAfter)});
  return all;
}

}  // namespace

SinkKind agent_sink() {
  return {.declaration = {.name = "agent",
                          .help = "Runs a coding agent for each event, and records its answer.",
                          .fields = fields(),
                          .check = check_agent,
                          .power = Power::executor},
          .open = open_sink<AgentSink>,
          .runs_commands = true};
}

}  // namespace kite
