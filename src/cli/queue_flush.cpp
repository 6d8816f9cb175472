#include "base/text.hpp"
#include "cli/output.hpp"
#include "cli/queue_common.hpp"
#include "cli/queue_editor.hpp"

namespace kite::cli {
namespace {

int flush(const Arguments& arguments) {
  const Millis age = arguments.duration("DURATION").value_or(Millis(0));
  QueueEditor editor(find_queue(arguments));
  queue::Change change{.kind = queue::Change::Kind::flush,
                       .sink = editor.sink_named_by(arguments, "--sink", true),
                       .force = arguments.has("--force")};
  std::size_t flushed = 0;
  std::size_t spared = 0;
  editor.for_each_page({.until = wall_time() - age, .sink = change.sink}, kChangePageEvents,
                       "flushing", [&](const std::vector<Seq>& seqs) {
                         change.seqs = seqs;
                         const queue::Changed changed = editor.apply(change);
                         flushed += changed.done.size();
                         spared += changed.skipped.size();
                         return true;
                       });
  if (arguments.has("--json")) {
    print_json(json::Object().add("flushed", flushed).add("spared", spared).text());
    return 0;
  }
  print(fmt::format("Flushed {}.\n", plural(flushed, "event")));
  if (spared > 0)
    print(fmt::format("Spared {} still waiting; --force removes those too.\n", spared));
  return 0;
}

}  // namespace

Command queue_flush_command() {
  return {"flush", "Remove old events, dead letters included",
          with_queue_flags(
              {{"DURATION", "", "Remove what arrived at least this long ago, such as 7d"},
               {"--force", "", "Remove waiting events too; they are never delivered"},
               {"--sink", "NAME", "Only for this sink; an event that another still needs stays"}}),
          flush};
}

}  // namespace kite::cli
