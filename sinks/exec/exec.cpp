

#include "base/crypto.hpp"
#include "delivery/sink.hpp"
#include "event/key.hpp"
#include "event/variables.hpp"
#include "json/build.hpp"
#include "lib/templates/prompt.hpp"
#include "manifest/grants.hpp"
#include "manifest/kill_after.hpp"
#include "sinks/exec/run.hpp"

namespace kite {
namespace {

constexpr std::array<std::string_view, 2> kSessionModes{"fresh", "reuse"};

class ExecSink final : public Sink {
 public:
  ExecSink(const Setting& setting, const SinkContext& context)
      : context_(context),
        captures_(setting["keep_output"].flag() ||
                  (setting["budget"] && (setting["budget"]["usd"] || setting["budget"]["tokens"]))),
        script_(setting["command"].text()),
        prompt_(Prompt::of(setting)),
        inherited_(granted_names(setting["env"])),
        kill_after_(setting["kill_after"].duration()),
        session_seed_(json::quote(context.queue_id) + json::quote(context.name)) {
    if (setting["session_mode"].text() == "reuse")
      session_key_.emplace(setting["order_by"].texts());
    if (setting["batch"]) batch_window_ = setting["batch"].duration();
  }

  SinkTraits traits() const override {
    return {.batch_window = batch_window_, .sync_each_verdict = true};
  }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    return deliver_batch({&delivery, 1}, std::move(done));
  }

  std::unique_ptr<Attempt> deliver_batch(std::span<const Delivery> batch, Done done) override {
    Command command{shell_arguments(script_), event_variables(batch.front(), context_.queue_path)};
    Importance highest = Importance::low;
    for (const Delivery& delivery : batch) {
      std::string text = prompt_ ? prompt_->render(delivery, kMaxEventBytes) : delivery.line();
      if (command.input.empty()) {
        command.input = std::move(text);
      } else {
        command.input += text;
      }
      if (!prompt_ || &delivery != &batch.back()) command.input += '\n';
      highest = std::max(highest, delivery.importance);
    }
    command.inherited = inherited_;
    command.kill_after = kill_after_;
    const auto [session, is_kept] = session_of(batch.front());
    command.variables.emplace_back("KITE_SESSION_ID", session);
    command.variables.emplace_back("KITE_IMPORTANCE", name_of(highest));
    command.variables.emplace_back("KITE_ATTEMPT", std::to_string(batch.front().attempt));

    auto run = std::make_unique<exec::Run>(context_, captures_, std::move(done));
    auto start = run->lifetime.bind(
        [&own = *run, command = std::make_shared<Command>(std::move(command))](bool is_new) {
          command->variables.emplace_back("KITE_SESSION_NEW", is_new ? "1" : "0");
          own.start(std::move(*command));
        });
    is_kept ? note_use(session, start)
            : start(batch.front().attempt == 1 && !batch.front().replayed);
    return run;
  }

 private:
  struct Session {
    std::string id;
    /// Other events share it.
    bool is_kept;
  };

  /// Made from the queue's own random id, so that it needs no storing and outlives a restart.
  Session session_of(const Delivery& delivery) const {
    Facts facts(*delivery.event);
    const auto kept = session_key_ ? session_key_->of(facts) : std::nullopt;
    return {uuid_of(sha256(session_seed_ +
                           (kept ? "key " + *kept : fmt::format("event {}", delivery.seq)))),
            kept.has_value()};
  }

  /// Tells `then` whether no command has had the session before, once that is no longer so in the
  /// queue.
  void note_use(const std::string& session, std::function<void(bool is_new)> then) {
    context_.store.read_session(session, [this, session,
                                          then = std::move(then)](const std::string& note) {
      context_.store.save_session(session, "used", [then, is_new = note.empty()] { then(is_new); });
    });
  }

  SinkContext context_;
  bool captures_;
  std::string script_;
  std::optional<Prompt> prompt_;
  std::optional<std::vector<std::string>> inherited_;
  Millis kill_after_;
  std::string session_seed_;
  /// Only if sessions are reused.
  std::optional<Key> session_key_;
  std::optional<Millis> batch_window_;
};

void check_exec(const Setting& sink, Diagnostics& diagnostics) {
  if (sink["prompt"] && sink["envelope"].flag())
    diagnostics.warn(sink["envelope"], R"(it has no effect with a "prompt")");
  if (sink["session_mode"].text() != "reuse") return;
  if (!sink["order_by"] && sink["concurrency"].count() > 1) {
    diagnostics.warn(sink["session_mode"],
                     R"(without "order_by", several commands share one session at once)");
  } else if (sink["order_by"] && sink["batch"]) {
    diagnostics.warn(sink["session_mode"], "a batch has the session of its first event");
  }
}

}  // namespace

SinkKind exec_sink() {
  return {.declaration =
              {"exec",
               "Runs a command for each event, with the event on stdin.",
               {{.name = "command",
                 .type = types::command(),
                 .help = "Run by `sh -c`. Exit status 0 is delivered, 75 unavailable, 65 rejected.",
                 .required = true},
                {"batch", types::duration(Millis(0)) | authority::over(Power::delivery),
                 "Run once for all the events that arrive within this time, one a line."},
                prompt_option("What stdin gets in place of the event."),
                {"session_mode", types::choice(kSessionModes),
                 "`KITE_SESSION_ID` is new for each event, or kept for each `order_by` value.",
                 R"("fresh")"},
                kill_after_option(kDefaultKillAfter),
                grant_option()},
               {},
               check_exec,
               Power::executor},
          .open = open_sink<ExecSink>,
          .runs_commands = true};
}

}  // namespace kite
