#pragma once

#include "cli/command.hpp"
#include "json/build.hpp"
#include "queue/report.hpp"

namespace kite::cli {

/// `flags`, and those that every `kite queue` command has.
std::vector<Flag> with_queue_flags(std::vector<Flag> flags);

/// The existing queue that the flags name. Without any: that of `kite.json`, or the only one.
std::string find_queue(const Arguments& arguments);

/// That of `kite.json`, and all in the data folder.
std::vector<std::string> findable_queues();

/// The number that a flag or argument gives, with or without `#`.
Seq seq_given(const Arguments& arguments, const std::string& flag);

json::Object summary_json(const queue::Summary& event);

/// What `kite queue stats` prints: JSON, or tables.
std::string describe_queue(const std::string& path, bool as_json);

/// For tables: local time.
std::string show_time(Instant instant);

}  // namespace kite::cli
