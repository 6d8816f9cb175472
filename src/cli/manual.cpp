#include <fmt/format.h>

#include "cli/output.hpp"
#include "version.hpp"

namespace kite::cli {
namespace {

constexpr std::string_view kPage = R"roff(.TH KITE 1 "" "kite {}" "User Commands"
.nh
.ad l
.SH NAME
kite \- relay CloudEvents to an agent through a durable local queue
.SH SYNOPSIS
.B kite
.I command
.RI [ options ]
.SH DESCRIPTION
kite takes webhooks, or CloudEvents from a WebSocket relay, stores them on disk,
filters and scores them,
and hands them to the sinks that a manifest names.
An event that it has acknowledged reaches every sink it is meant for,
or stays in the queue with the reason why not.
.PP
.B kite init
writes a manifest, and
.B kite reference
lists its keys.
.B kite serve
is a relay, and
.B kite send
posts a sample webhook to it.
.SH OPTIONS
.TP
\fB\-V\fR, \fB\-\-version\fR
Print the version
.PP
Every command takes these:
.TP
\fB\-h\fR, \fB\-\-help\fR
Print help
{}.SH COMMANDS
{}.SH ENVIRONMENT
.TP
.BR KITE_WS_URL ", " KITE_TEAM_ID ", " KITE_API_KEY
The relay and its credentials.
.B KITE_API_KEY_FILE
may name a file that holds the key.
.TP
.B KITE_UI_TOKEN
The token of the inspector. Without it, each start makes a new one.
.TP
.B KITE_CLIENT_ID
The name under which the relay remembers what was acknowledged.
.TP
.B KITE_HOOK_TOKEN
The token that kite serve asks of webhooks, and that kite send gives.
.TP
.B KITE_DATA_DIR
Where queues are kept.
.TP
.BR KITE_QUEUE ", " KITE_SEQ
Where kite wait looks, and after which event. kite sets them for the commands that it runs.
.TP
.B NOTIFY_SOCKET
Where to tell systemd that kite is ready or stopping.
.SH FILES
.TP
.I ~/.config/kite/serve.toml
The address and credentials of kite serve.
.TP
.I kite.json
The default manifest, in the working directory.
.TP
.I .env
Variables that are not already set, in the working directory.
.TP
.I ~/.config/kite/config.toml
Saved settings; under
.B XDG_CONFIG_HOME
if that is set.
.SH SIGNALS
SIGTERM and SIGINT stop kite, and unfinished events stay in the queue.
SIGHUP makes
.B kite run
and
.B kite serve
reload their manifest and reopen their files; it stops stream, proxy and listen.
.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for a wrong command line or manifest.
)roff";

/// Text that roff prints as it is, even at the start of a line.
std::string literal(std::string_view text) {
  std::string result = "\\&";
  for (const char c : text) {
    if (c == '\\') {
      result += "\\e";
    } else if (c == '-') {
      result += "\\-";
    } else if (c == '`') {
      result += "\\(ga";
    } else {
      result += c == '\n' ? ' ' : c;
    }
  }
  return result;
}

std::string flag_list(const Command& command) {
  std::string roff;
  for (const Flag& flag : command.flags) {
    roff +=
        fmt::format(".TP\n\\f{}{}\\fR", flag.name.starts_with('-') ? 'B' : 'I', literal(flag.name));
    if (!flag.value.empty()) roff += fmt::format(" \\fI{}\\fR", literal(flag.value));
    roff += "\n" + literal(flag.help) + "\n";
  }
  return roff;
}

std::string command_sections(const Command& parent, const std::string& parent_path) {
  std::string roff;
  for (const Command& command : parent.subcommands) {
    const std::string path = parent_path + " " + command.name;
    std::string usage = path;
    for (const Flag& flag : command.flags) {
      if (!flag.name.starts_with('-')) usage += " " + flag.name;
    }
    roff += fmt::format(".SS {}\n{}\n{}{}", literal(usage), literal(command.help),
                        flag_list(command), command_sections(command, path));
  }
  return roff;
}

int print_manual(const Arguments&) {
  const Command root = root_command();
  print(fmt::format(kPage, kVersion, flag_list(root), command_sections(root, root.name)));
  return 0;
}

}  // namespace

Command manual_command() { return {"manual", "Print the man page, as roff", {}, print_manual}; }

}  // namespace kite::cli
