#include "base/utf8.hpp"
#include "cli/output.hpp"
#include "cli/queue_common.hpp"
#include "cli/queue_editor.hpp"
#include "queue/pins.hpp"

namespace kite::cli {
namespace {

constexpr std::size_t kMaxNameBytes = 200;

int change_pin(const Arguments& arguments, const queue::Change& change,
               std::string_view what_was_done) {
  const queue::Changed changed = QueueEditor(find_queue(arguments)).apply(change);
  if (!changed.skipped.empty()) throw Error("{}", changed.skipped.front().why);
  if (arguments.has("--json")) {
    print_json(json::Object().add(what_was_done, change.to).text());
  } else {
    print(fmt::format("\"{}\" is {}.\n", printable(*change.to), what_was_done));
  }
  return 0;
}

int pin(const Arguments& arguments) {
  const std::string name = arguments.text("--as").value_or("");
  if (name.empty() || name.size() > kMaxNameBytes || printable(name) != name) {
    throw UsageError("--as needs a name of 1 to {} bytes of plain text", kMaxNameBytes);
  }
  return change_pin(arguments,
                    {.kind = queue::Change::Kind::pin,
                     .seqs = {seq_given(arguments, "SEQ")},
                     .to = name,
                     .force = arguments.has("--force")},
                    "pinned");
}

int unpin(const Arguments& arguments) {
  return change_pin(arguments, {.kind = queue::Change::Kind::unpin, .to = arguments.text("NAME")},
                    "unpinned");
}

int list(const Arguments& arguments) {
  queue::Queue queue(find_queue(arguments));
  json::Array all;
  std::vector<Row> rows{{"NAME", "SEQ", "PINNED", "TYPE"}};
  for (const auto& [name, seq, type, pinned_at] : queue::list_pins(queue)) {
    all.add(json::Object()
                .add("name", name)
                .add("seq", seq)
                .add("type", type)
                .add("pinned", format_time(pinned_at)));
    rows.push_back({name, std::to_string(seq), show_time(pinned_at), type});
  }
  if (arguments.has("--json")) {
    print_json(all.text());
  } else {
    print(rows.size() > 1 ? table(rows) : "There are no pins.\n");
  }
  return 0;
}

}  // namespace

Command queue_pin_command() {
  return {"pin", "Keep an event and its result beyond retention, for kite test",
          with_queue_flags({{"SEQ", "", "The event's number"},
                            {"--as", "NAME", "What tests call it"},
                            {"--force", "", "Replace a pin of that name"}}),
          pin};
}

Command queue_unpin_command() {
  return {"unpin", "Let a pinned event go", with_queue_flags({{"NAME", "", "The pin's name"}}),
          unpin};
}

Command queue_pins_command() {
  return {"pins", "List the pinned events", with_queue_flags({}), list};
}

}  // namespace kite::cli
