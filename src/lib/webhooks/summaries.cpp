#include "lib/webhooks/summaries.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace kite {
namespace {

using json::View;

std::string words(std::string text) {
  std::replace(text.begin(), text.end(), '_', ' ');
  std::replace(text.begin(), text.end(), '.', ' ');
  return text;
}

std::string titled(std::string_view noun, View item) {
  const View number = item["number"];
  return fmt::format("{}{}{}: {}", noun, number.has_value() ? " #" : "", number.raw(),
                     item["title"].text());
}

std::string push_summary(const json::Index& data) {
  std::string ref = data["ref"].text();
  const bool is_tag = ref.starts_with("refs/tags/");
  if (is_tag || ref.starts_with("refs/heads/")) ref.erase(0, ref.find('/', ref.find('/') + 1) + 1);
  if (data["deleted"].is_true())
    return fmt::format("deleted {} {}", is_tag ? "tag" : "branch", ref);
  if (is_tag) return "pushed tag " + ref;
  std::uint64_t commits = 0;
  for ([[maybe_unused]] const json::Child& commit : data["commits"].items()) ++commits;
  const std::string message = data["head_commit"]["message"].text();
  return fmt::format("{} {} to {}{}{}", data["forced"].is_true() ? "force-pushed" : "pushed",
                     plural(commits, "commit"), ref, message.empty() ? "" : ": ", message);
}

/// What the sender did, or empty.
std::string deed(std::string_view event, const json::Index& data) {
  const std::string action = words(data["action"].text());
  const View pull = data["pull_request"];
  const View issue = data["issue"];
  if (event == "push") return push_summary(data);
  if (event == "pull_request") {
    return (action == "closed" && pull["merged"].is_true() ? "merged" : action) + " " +
           titled("pull request", pull);
  }
  if (event == "issues") return action + " " + titled("issue", issue);
  if (event == "issue_comment" || event == "pull_request_review_comment") {
    const bool is_pull = pull.has_value() || issue["pull_request"].has_value();
    return (action == "created" ? "commented" : action + " a comment") + " on " +
           titled(is_pull ? "pull request" : "issue", pull.has_value() ? pull : issue);
  }
  if (event == "pull_request_review") {
    return fmt::format("{} a review ({}) of {}", action, words(data["review"]["state"].text()),
                       titled("pull request", pull));
  }
  if (event == "release") return action + " release " + data["release"]["tag_name"].text();
  if (event == "create" || event == "delete") {
    return fmt::format("{}d {} {}", event, data["ref_type"].text(), data["ref"].text());
  }
  if (event == "fork") return "forked it to " + data["forkee"]["full_name"].text();
  if (event == "star") return action == "deleted" ? "removed a star" : "starred it";
  return {};
}

/// Its commit tells one check, run or deployment from the next.
std::string on_commit(std::string what, const std::string& outcome, View commit, View branch) {
  constexpr std::size_t kShortHash = 7;
  what = trim(what);
  if (!outcome.empty()) what += ": " + words(outcome);
  const std::string hash = commit.text().substr(0, kShortHash);
  if (!hash.empty()) what += " at " + hash;
  if (!branch.text().empty() && branch.text() != commit.text()) what += " on " + branch.text();
  return what;
}

/// Of a check, a run or a deployment; or empty.
std::string progress(std::string_view event, const json::Index& data) {
  const std::string kind = words(std::string(event)) + " ";
  if (is_one_of(event, split("check_run check_suite workflow_job workflow_run", ' '))) {
    const View run = data[event];
    return on_commit(kind + (event == "check_suite" ? run["app"] : run)["name"].text(),
                     run["conclusion"].string().value_or(run["status"].text()), run["head_sha"],
                     (event == "check_run" ? run["check_suite"] : run)["head_branch"]);
  }
  if (event == "status")
    return on_commit(kind + data["context"].text(), data["state"].text(), data["sha"], {});
  if (event != "deployment" && event != "deployment_status") return {};
  const View deployment = data["deployment"];
  return on_commit("deployment to " + deployment["environment"].text(),
                   data["deployment_status"]["state"].string().value_or("created"),
                   deployment["sha"], deployment["ref"]);
}

std::string happening(std::string_view event, const json::Index& data) {
  if (event == "ping") return "ping: " + data["zen"].text();
  if (std::string text = progress(event, data); !text.empty()) return text;
  const std::string actor = data["sender"]["login"].string().value_or("someone");
  if (const std::string done = deed(event, data); !done.empty()) return actor + " " + done;
  return fmt::format("{} by {}", trim(words(fmt::format("{} {}", event, data["action"].text()))),
                     actor);
}

/// Stripe counts in a currency's smallest unit, which is not always a hundredth.
std::string money(std::uint64_t amount, const std::string& currency) {
  std::string code = currency;
  for (char& c : code) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  if (is_one_of(currency,
                split("bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf", ' '))) {
    return fmt::format("{} {}", amount, code);
  }
  if (is_one_of(currency, split("bhd jod kwd omr tnd", ' ')))
    return fmt::format("{}.{:03} {}", amount / 1000, amount % 1000, code);
  return fmt::format("{}.{:02} {}", amount / 100, amount % 100, code);
}

}  // namespace

std::string github_summary(std::string_view event, const json::Index& data) {
  if (event.empty() || !data.view().is(json::Kind::object)) return {};
  const std::string repository = data["repository"]["full_name"].text();
  return (repository.empty() ? "" : repository + ": ") + happening(event, data);
}

std::string stripe_summary(const json::Index& data) {
  const View object = data["data"]["object"];
  std::string summary = words(data["type"].text());
  if (summary.empty()) return {};
  for (const std::string_view field : {"amount", "amount_total", "amount_due"}) {
    if (const auto amount = object[field].unsigned_integer();
        amount && object["currency"].has_value()) {
      summary += ": " + money(*amount, object["currency"].text());
      break;
    }
  }
  if (const auto id = object["id"].string()) summary += " (" + *id + ")";
  return summary;
}

}  // namespace kite
