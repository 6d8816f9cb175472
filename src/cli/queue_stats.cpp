#include <numeric>

#include "cli/output.hpp"
#include "cli/queue_common.hpp"
#include "engine/control.hpp"

namespace kite::cli {
namespace {

constexpr Millis kStatusPatience{5000};
constexpr std::array kDeliveryStatuses{Status::ready, Status::delivered, Status::failed,
                                       Status::filtered};

struct Report {
  std::string path;
  std::uint64_t bytes;
  queue::Stats stats;
  /// The running kite's status, or empty.
  std::string running;

  std::int64_t total() const {
    return std::accumulate(stats.counts.begin(), stats.counts.end(), std::int64_t{0});
  }
};

std::int64_t count_of(const queue::SinkStats& sink, Status status) {
  return sink.counts.at(static_cast<std::size_t>(status));
}

std::string report_json(const Report& report) {
  json::Object statuses;
  for (std::size_t i = 0; i < kStatusNames.size(); ++i) {
    statuses.add(kStatusNames.at(i), report.stats.counts.at(i));
  }
  json::Array sinks;
  for (const queue::SinkStats& sink : report.stats.sinks) {
    json::Object entry;
    entry.add("name", sink.name).add("type", json::or_null(sink.type));
    for (const Status status : kDeliveryStatuses)
      entry.add(name_of(status), count_of(sink, status));
    sinks.add(entry
                  .add("waiting_since",
                       json::or_null(sink.waiting_since ? format_time(*sink.waiting_since) : ""))
                  .add("unavailable", json::or_null(sink.trouble)));
  }
  return json::Object()
      .add("queue", report.path)
      .add("bytes", report.bytes)
      .add("total", report.total())
      .add("statuses", statuses)
      .add("sinks", sinks)
      .add("running", json::View(report.running))
      .text();
}

std::string report_text(const Report& report) {
  const json::View running(report.running);
  std::vector<Row> rows{{"queue", fmt::format("{} ({:.1f} MB)", report.path,
                                              static_cast<double>(report.bytes) / 1e6)},
                        {"kite", !running.has_value()         ? "not running"
                                 : running["ready"].is_true() ? "running"
                                                              : "running, not ready"}};
  if (const auto why = running["intake_paused"].string())
    rows.push_back({"intake", "paused: " + *why});
  for (const json::Child& source : running["sources"].items()) {
    rows.push_back({"source " + source.value["name"].text(), source.value["state"].text()});
  }
  for (const json::Child& sink : running["sinks"].items()) {
    const auto last_error = sink.value["last_error"].string();
    rows.push_back(
        {"sink " + sink.value["name"].text(),
         sink.value["state"].text() + (last_error ? "; last error: " + *last_error : "")});
  }
  for (std::size_t i = 0; i < kStatusNames.size(); ++i) {
    rows.push_back({std::string(kStatusNames.at(i)), std::to_string(report.stats.counts.at(i))});
  }
  rows.push_back({"total", std::to_string(report.total())});

  std::vector<Row> sinks{
      {"SINK", "READY", "DELIVERED", "FAILED", "FILTERED", "OLDEST WAIT", "NOTE"}};
  for (const queue::SinkStats& sink : report.stats.sinks) {
    Row& row = sinks.emplace_back(Row{sink.name});
    for (const Status status : kDeliveryStatuses)
      row.push_back(std::to_string(count_of(sink, status)));
    row.push_back(sink.waiting_since ? format_age(wall_time() - *sink.waiting_since) : "-");
    row.push_back(sink.type.empty()      ? "no longer in the manifest"
                  : sink.trouble.empty() ? ""
                                         : "unavailable: " + sink.trouble);
  }
  return table(std::move(rows)) + "\n" + table(std::move(sinks));
}

int stats(const Arguments& arguments) {
  const std::string description = describe_queue(find_queue(arguments), arguments.has("--json"));
  arguments.has("--json") ? print_json(description) : print(description);
  return 0;
}

}  // namespace

std::string describe_queue(const std::string& path, bool as_json) {
  queue::Queue queue(path);
  const Report report{
      path, queue.bytes_on_disk(), queue::read_stats(queue),
      ask_running_kite(queue::control_socket_path(path), R"({"command":"status"})", kStatusPatience)
          .value_or("")};
  return as_json ? report_json(report) : report_text(report);
}

Command queue_stats_command() {
  return {"stats", "Count events by status and by sink", with_queue_flags({}), stats};
}

}  // namespace kite::cli
