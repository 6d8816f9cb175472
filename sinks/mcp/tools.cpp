#include "sinks/mcp/tools.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "sinks/mcp/catalog.hpp"
#include "sinks/mcp/event_view.hpp"
#include "sinks/mcp/match.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kDefaultLimit = 20;
constexpr std::size_t kMaxLimit = 100;
/// Half of the minute after which the official clients give up.
constexpr Millis kDefaultWait{30'000};
constexpr Millis kMaxWait{300'000};

json::Array text_content(std::string_view text) {
  return json::Array().add(json::Object().add("type", "text").add("text", text));
}

void reply(Call& call, const json::Object& result) {
  call.succeed(
      json::Object().add("content", text_content(result.text())).add("structuredContent", result));
}

/// Runs `work`, and makes the Error that it throws the call's result.
template <typename Work>
void attempt(Call& call, Work work) {
  if (!call.is_open()) return;
  try {
    work();
  } catch (const Error& error) {
    call.succeed(json::Object().add("content", text_content(error.what())).add("isError", true));
  }
}

std::uint64_t whole_number(json::View value, std::string_view name, std::uint64_t min) {
  const auto number = value.unsigned_integer();
  if (!number || *number < min || *number > INT64_MAX) {
    throw Error("{} must be a whole number of at least {}, not {}", name, min,
                excerpt(value.raw()));
  }
  return *number;
}

}  // namespace

/// The arguments of one call. Null counts as absent. Each method throws an Error for a wrong one.
class Arguments {
 public:
  explicit Arguments(const Call& call) : given_(call.request().params()["arguments"]) {}

  /// A mistyped filter that was ignored would give an answer that looks right.
  void check_names(json::View schema) const {
    if (given_.has_value() && !given_.is(json::Kind::object)) {
      throw Error("the arguments must be an object");
    }
    std::vector<std::string> known;
    for (const json::Child& field : schema["properties"].members())
      known.push_back(field.key.text());
    for (const json::Child& field : given_.members()) {
      if (is_one_of(field.key.text(), known)) continue;
      throw Error("unknown argument {}; this tool takes {}", excerpt(field.key.text()),
                  join(known, ", "));
    }
  }

  json::View operator[](std::string_view name) const { return given_[name]; }

  std::optional<std::string> text(std::string_view name) const {
    const json::View value = given_[name];
    if (value.has_value() && !value.is(json::Kind::string)) {
      throw Error("{} must be a string, not {}", name, json::describe(value.kind()));
    }
    return value.string();
  }

  std::optional<std::uint64_t> count(std::string_view name, std::uint64_t min) const {
    if (!given_[name].has_value()) return std::nullopt;
    return whole_number(given_[name], name, min);
  }

  std::size_t limit() const {
    return std::min(count("limit", 1).value_or(kDefaultLimit), kMaxLimit);
  }

  Importance importance() const {
    const std::string name = text("importance").value_or("low");
    const auto* const found = std::find(kImportanceNames.begin(), kImportanceNames.end(), name);
    if (found == kImportanceNames.end()) {
      throw Error("importance must be low, normal, high or critical, not {}", excerpt(name));
    }
    return static_cast<Importance>(found - kImportanceNames.begin());
  }

  Millis timeout() const {
    const json::View value = given_["timeout_seconds"];
    if (!value.has_value()) return kDefaultWait;
    const std::string_view digits = value.raw();
    double seconds = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), seconds);
    if (seconds < 0) throw Error("timeout_seconds must be a number of at least 0");
    const std::chrono::duration<double> asked(seconds);
    return asked < kMaxWait ? std::chrono::ceil<Millis>(asked) : kMaxWait;
  }

 private:
  json::View given_;
};

std::string why_missing(const Inbox& inbox, Seq seq) {
  if (inbox.find(seq) == nullptr) return fmt::format("no visible event has the seq {}", seq);
  return fmt::format("the queue no longer has the data of event {}", seq);
}

Tools::Tools(Loop& loop, Inbox& inbox) : loop_(loop), inbox_(inbox) {}

void Tools::call(const CallPtr& call) {
  const std::string name = call->request().params()["name"].text();
  const std::string schema = input_schema(name);
  if (schema.empty()) {
    call->fail({Code::invalid_params, "unknown tool " + excerpt(name)});
    return;
  }
  const Task run = [this, call, name, schema] {
    attempt(*call, [&] {
      const Arguments arguments(*call);
      arguments.check_names(json::View(schema));
      if (name == "list_events") list_events(call, arguments);
      if (name == "get_event") get_event(call, arguments);
      if (name == "wait_for_events") wait_for_events(call, arguments);
      if (name == "ack_events") ack_events(call, arguments);
    });
  };
  // A wait counts as waiting from the start, and minds the loading itself.
  if (name == "wait_for_events") {
    run();
  } else {
    inbox_.when_loaded(run);
  }
}

void Tools::list_events(const CallPtr& call, const Arguments& arguments) {
  ListQuery query{.source = arguments.text("source").value_or(""),
                  .type = arguments.text("type").value_or(""),
                  .lowest = arguments.importance(),
                  .limit = arguments.limit()};
  inbox_.select({}, filter_of(arguments["match"]), SIZE_MAX,
                [this, call, query = std::move(query)](const Inbox::Selected& selected) {
                  if (!call->is_open()) return;
                  ListQuery narrowed = query;
                  narrowed.among = &selected.positions;
                  const auto entries = matches_of(inbox_, narrowed);
                  for (const Entry* entry : entries) inbox_.note_shown(entry->seq);
                  reply(*call, list_of(entries));
                });
}

Seq Tools::seq_of_id(const std::string& id) const {
  const std::string digest = sha256(id);
  std::vector<Seq> seqs;
  for (const auto& [position, item] : inbox_.items()) {
    if (item.entry.id_digest == digest) seqs.push_back(item.entry.seq);
  }
  if (seqs.empty()) throw Error("no visible event has the id {}", excerpt(id));
  if (seqs.size() == 1) return seqs.front();
  std::vector<std::string> shown;
  for (const Seq seq : seqs) {
    if (shown.size() < kMaxLimit) shown.push_back(std::to_string(seq));
  }
  throw Error("the id {} is ambiguous, as {} events have it; ask by seq: {}", excerpt(id),
              seqs.size(), join(shown, ", "));
}

void Tools::get_event(const CallPtr& call, const Arguments& arguments) {
  const auto id = arguments.text("id");
  const auto given_seq = arguments.count("seq", 1);
  if (!id && !given_seq) throw Error("give the event's id or its seq");
  const Seq seq = given_seq ? static_cast<Seq>(*given_seq) : seq_of_id(id.value_or(""));
  const Selection selection{arguments.text("path"), arguments.count("offset", 0)};
  inbox_.read(seq, [this, call, id, seq, selection](const std::optional<Record>& record) {
    attempt(*call, [&] {
      if (!record) throw Error("{}", why_missing(inbox_, seq));
      if (id && *id != record->event->id()) {
        throw Error("event {} does not have the id {}", seq, excerpt(*id));
      }
      reply(*call, details_of(*record, selection));
      inbox_.note_shown(seq);
    });
  });
}

void Tools::wait_for_events(const CallPtr& call, const Arguments& arguments) {
  const auto wait = std::make_shared<Wait>(
      Wait{.call = call, .takes = filter_of(arguments["match"]), .limit = arguments.limit()});
  if (const std::string text = arguments.text("after").value_or(""); !text.empty()) {
    wait->given = Cursor::parse(text);
    if (!wait->given)
      throw Error(
          "{} is no cursor; pass the cursor of the last result as after, or leave after out",
          excerpt(text));
  }
  const Millis timeout = arguments.timeout();
  wait->is_due = timeout == Millis(0);
  look(wait);
  if (!call->is_open()) return;

  waits_.remove_if([](const WaitPtr& other) { return !other->call->is_open(); });
  waits_.push_back(wait);
  wait->timer = loop_.timer([this, &kept = *wait] {
    kept.is_due = true;
    wake();
  });
  wait->timer->start(timeout);
  call->hold();
}

void Tools::look(const WaitPtr& wait) {
  if (!inbox_.is_loaded() || !wait->call->is_open() || std::exchange(wait->is_looking, true))
    return;
  if (const auto given = std::exchange(wait->given, std::nullopt)) {
    // Any other cursor starts over, which loses nothing.
    wait->counts_missed = given->series == inbox_.series() && given->position <= inbox_.latest();
    wait->is_restarted = !wait->counts_missed;
    if (wait->counts_missed) wait->after = given->position;
  }
  if (wait->after < inbox_.evicted_through()) {
    if (wait->counts_missed) wait->missed += inbox_.evicted_through() - wait->after;
    wait->after = inbox_.evicted_through();
  }
  wait->counts_missed = true;
  inbox_.select({.reached = wait->after}, wait->takes, wait->limit,
                [this, wait](const Inbox::Selected& selected) {
                  wait->is_looking = false;
                  wait->after = selected.reached;
                  if (!selected.positions.empty() || wait->is_due)
                    answer(*wait, selected.positions);
                });
}

void Tools::answer(const Wait& wait, const std::vector<Position>& positions) {
  if (!wait.call->is_open()) return;
  json::Array events;
  for (const Position position : positions) {
    const Entry& entry = inbox_.items().at(position).entry;
    events.add(summary_of(entry));
    inbox_.note_shown(entry.seq);
  }
  json::Object result;
  result.add("events", events).add("cursor", Cursor{inbox_.series(), wait.after}.text());
  if (wait.is_restarted) result.add("restarted", true);
  if (wait.missed > 0) result.add("missed", wait.missed);
  reply(*wait.call, result);
}

void Tools::wake() {
  waits_.remove_if([this](const WaitPtr& wait) {
    look(wait);
    return !wait->call->is_open();
  });
}

void Tools::stop_waiting() {
  for (const WaitPtr& wait : waits_) wait->is_due = true;
  wake();
}

std::size_t Tools::waiting() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(waits_, [](const WaitPtr& wait) { return wait->call->is_open(); }));
}

void Tools::ack_events(const CallPtr& call, const Arguments& arguments) {
  if (!inbox_.needs_ack()) {
    throw Error(R"(there is nothing to acknowledge, because this sink does not have "ack": true)");
  }
  if (!arguments["seqs"].is(json::Kind::array)) throw Error("seqs must be an array of numbers");
  std::set<Seq> seqs;
  for (const json::Child& item : arguments["seqs"].items()) {
    seqs.insert(static_cast<Seq>(whole_number(item.value, "each of seqs", 1)));
  }
  json::Array acked;
  json::Array unknown;
  for (const Seq seq : seqs) (inbox_.acknowledge(seq) ? acked : unknown).add(seq);
  inbox_.settle([call, result = json::Object().add("acked", acked).add("unknown", unknown)] {
    reply(*call, result);
  });
}

}  // namespace kite::mcp
