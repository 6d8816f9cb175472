#include "filters/rule.hpp"
#include "filters/stages.hpp"
#include "io/child.hpp"

namespace kite {

Option enrichment_option() {
  return {"enrichment",
          types::list(types::strict_object(
              "Hook", {{"match", rule_type(), "Which events to enrich. Without it, all."},
                       {.name = "run",
                        .type = types::text("command"),
                        .help = "Gets the event on stdin, and may print a JSON object.",
                        .required = true},
                       {"timeout", types::duration(), "When the command is ended.", R"("30s")"},
                       {"concurrency", types::count(1, 64),
                        "For how many events it may run at once.", "4"}})),
          "Commands that add facts to events. Every matching hook runs, in order."};
}

void add_enrichment(Pipeline& pipeline, const Setting& hooks) {
  for (const Setting& hook : hooks.items()) {
    pipeline.hooks.push_back(
        {.name = hook.path(),
         .matches = [rule = Rule(hook["match"])](Facts& facts) { return rule.matches(facts); },
         .arguments = shell_arguments(hook["run"].text()),
         .timeout = hook["timeout"].duration(),
         .concurrency = hook["concurrency"].count()});
  }
}

}  // namespace kite
