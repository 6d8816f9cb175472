#include <array>

#include "delivery/http_verdict.hpp"
#include "sinks/paperclip/all_agents.hpp"

namespace kite {
namespace {

using paperclip::Mode;

constexpr std::array<std::string_view, 2> kModeNames{"heartbeat", "issue"};

class PaperclipSink final : public Sink {
 public:
  PaperclipSink(const Setting& setting, const SinkContext& context)
      : loop_(context.loop),
        store_(context.store),
        api_(setting),
        agent_id_(setting["agent_id"].optional_text()) {}

  SinkTraits traits() const override {
    return {.default_timeout = kDefaultHttpTimeout, .sync_each_verdict = true};
  }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    if (!agent_id_) {
      return std::make_unique<paperclip::AllAgents>(loop_, store_, api_, delivery, std::move(done));
    }
    return std::make_unique<HttpAttempt>(
        loop_, api_.wake_request(*agent_id_, api_.message_for(delivery)), std::move(done),
        [this](const HttpAnswer& answer) { return api_.read_wake(answer); });
  }

 private:
  Loop& loop_;
  SinkStore& store_;
  paperclip::Api api_;
  std::optional<std::string> agent_id_;
};

void check(const Setting& sink, Diagnostics& diagnostics) {
  if (sink["api_key_env"].text() == "KITE_API_KEY") {
    diagnostics.error(sink["api_key_env"], "the relay's key is never sent to Paperclip");
  }
  if (sink["envelope"].flag() && sink["mode"].choice<Mode>() == Mode::heartbeat) {
    diagnostics.warn(sink["envelope"],
                     R"(it has no effect on a heartbeat; "mode": "issue" carries the event)");
  }
}

}  // namespace

SinkKind paperclip_sink() {
  return {
      {.name = "paperclip",
       .help = "Wakes Paperclip agents, or gives them each event as an issue.",
       .fields = {{.name = "api_url",
                   .type = types::checked(types::url("http", "https"),
                                          types::parsed_text("URL", paperclip::api_root_of).check),
                   .help = "Paperclip's address.",
                   .required = true},
                  {.name = "company_id",
                   .type = types::text(),
                   .help = "The company that the agents belong to.",
                   .required = true},
                  {"agent_id", types::text(),
                   "The agent to wake. Without it, every agent that can be woken."},
                  {"mode", types::choice(kModeNames),
                   "A heartbeat carries the type, summary and id; an issue the whole event.",
                   R"("heartbeat")"},
                  prompt_option("A heartbeat's reason, or an issue's description."),
                  {"api_key_env", types::secret_name(),
                   "Holds Paperclip's token. Only the default variable may be unset.",
                   R"("PAPERCLIP_API_KEY")"}},
       .check = check,
       .power = Power::network},
      open_sink<PaperclipSink>};
}

}  // namespace kite
