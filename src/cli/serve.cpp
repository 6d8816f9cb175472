#include <cstdlib>

#include "base/crypto.hpp"
#include "base/environment.hpp"
#include "base/log.hpp"
#include "cli/relay_events.hpp"
#include "io/tcp.hpp"
#include "sources/settings.hpp"

namespace kite::cli {
namespace {

constexpr std::size_t kSecretBytes = 24;

/// Makes what the environment and the last run do not give, and puts it into the environment, where
/// the manifest's options look for it.
void provide_credentials(const std::string& listen_address) {
  const ServedSettings stored = read_served_settings();
  ServedSettings wanted = stored;
  const auto provide = [](const char* name, std::optional<std::string>& kept,
                          const std::string& fresh) {
    // What is given stays where it is: a secret is never copied to disk.
    if (find_secret(name)) return false;
    if (!kept) kept = fresh;
    setenv(name, kept->c_str(), 1);
    return true;
  };
  const bool made_key =
      provide("KITE_API_KEY", wanted.api_key, "kite_" + to_hex(random_bytes(kSecretBytes)));
  const bool made_token =
      provide("KITE_HOOK_TOKEN", wanted.hook_token, "hook_" + to_hex(random_bytes(kSecretBytes)));
  // One who brings both secrets may have no home to write to, and then any team will do.
  if (!made_key && !made_token) return;
  provide("KITE_TEAM_ID", wanted.team_id, "local");
  wanted.address = ListenAddress::parse(listen_address).for_dialling().text();
  if (wanted != stored) save_served_settings(wanted);
  log::info("the credentials are in {}", served_settings_path().value_or(""));
}

int serve(const Arguments& arguments) {
  const auto load = [path = arguments.text("--manifest")] { return Manifest::for_serving(path); };
  const Manifest manifest = load();
  const std::string address = arguments.text("--listen").value_or(manifest.gateway().address);
  as_usage("--listen", [&] { ListenAddress::parse(address); });
  provide_credentials(address);
  return relay_events({manifest, load}, arguments);
}

}  // namespace

Command serve_command() {
  return {"serve", "Be a relay: take webhooks, and serve them to other kites",
          with_engine_flags(
              {{"--listen", "ADDR", "Where to listen (default: 127.0.0.1:7700)"},
               {"--manifest", "FILE",
                "Sources, filters and further sinks; without it, any hook with the token"}}),
          serve};
}

}  // namespace kite::cli
