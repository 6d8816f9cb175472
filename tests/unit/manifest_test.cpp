#include "engine/manifest.hpp"

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "filters/regex.hpp"
#include "manifest/reference.hpp"
#include "tests/unit/support/json_model.hpp"

namespace kite::test {
namespace {

/// A manifest with a space around every token.
constexpr std::string_view kFullManifest = R"(
{ "name" : "café" , "subscriptions" : [ { "source" : "github" } , { "type" : "com.stripe.*" } ] ,
"sources" : [ { "type" : "relay" , "url" : "wss://relay.test/ws" , "ping_interval" : "5s" } ] ,
"sink" : { "type" : "exec" , "command" : "cat" , "batch" : "1s" , "concurrency" : 2 ,
"retry" : { "max_attempts" : 3 , "multiplier" : 1.5 } } ,
"filters" : { "drop" : [ { "actor" : "*\\[bot\\]" } ] ,
"keep_only" : [ { "where" : { "data.items[0].n" : { "gte" : 1 } } } ] } ,
"enrichment" : [ { "match" : { "source" : "github" } , "run" : "true" , "timeout" : "9s" } ] ,
"scoring" : { "rules" : [ { "paths" : [ "src/{a,b}/**" ] , "importance" : "high" } ] ,
"dedup" : { "window" : "5m" , "key" : [ "ref" , "data.after" ] , "strategy" : "keep_first" } } ,
"queue" : { "retention" : "1d" , "max_size" : "1_000" } })";

Texts full_manifest() {
  Texts tokens;
  for (const std::string_view line : split(trim(kFullManifest), '\n')) {
    for (const std::string_view token : split(line, ' ')) tokens.emplace_back(token);
  }
  return tokens;
}

std::size_t index_of(const Texts& tokens, const std::string& key) {
  const auto found = std::find(tokens.begin(), tokens.end(), '"' + key + '"');
  REQUIRE_MESSAGE(found != tokens.end(), key);
  return static_cast<std::size_t>(found - tokens.begin());
}

/// Tokens in some layout, and where each one starts, as `line:column`.
struct Layout {
  Layout(Random& random, const Texts& tokens) {
    std::size_t line = 1;
    std::size_t column = 1;
    const auto add = [&](const std::string& piece) {
      text += piece;
      for (const char c : piece) {
        if ((c & 0xC0) != 0x80) ++column;
        if (c == '\n') ++line;
        if (c == '\n') column = 1;
      }
    };
    for (const std::string& token : tokens) {
      add(random.several(2, {" ", "\t", "\n", "\r\n", "/* é€ */", "// \"note\n"}));
      places.push_back(fmt::format("{}:{}", line, column));
      add(token);
    }
  }

  std::string error_at(std::size_t token) const {
    return fmt::format("kite.json:{}: error: ", places.at(token));
  }

  std::string text;
  Texts places;
};

/// Empty if `text` is accepted. Then nothing that is built from it may throw.
std::string errors_in(const std::string& text) {
  try {
    const Manifest manifest = Manifest::parse(text, "kite.json");
    REQUIRE(manifest.build_pipeline());
    REQUIRE_FALSE(manifest.sinks().empty());
    REQUIRE_FALSE(manifest.sources().empty());
    return "";
  } catch (const DocumentError& error) {
    return error.what();
  }
}

bool has_line(const std::string& errors, const std::string& start, const std::string& end = "") {
  const auto lines = split(errors, '\n');
  return std::any_of(lines.begin(), lines.end(), [&](std::string_view line) {
    return line.starts_with(start) && line.ends_with(end);
  });
}

TEST_CASE("manifest: layout and comments change nothing") {
  for_all(30, [](Random& random) {
    const Manifest manifest = Manifest::parse(Layout(random, full_manifest()).text, "kite.json");
    REQUIRE_EQ(manifest.warnings(), Texts{});
    REQUIRE_EQ(manifest.name(), "café");
    REQUIRE_EQ(manifest.retention().finished, std::chrono::hours(24));
    REQUIRE_EQ(manifest.retention().max_size, 1000);
  });
}

TEST_CASE("manifest: a damaged one works, or is refused with positions") {
  const Regex diagnostic(R"(^kite\.json:[1-9]\d*:[1-9]\d*: (error|warning): .)");
  const Texts whole = full_manifest();
  for_all(1500, [&](Random& random) {
    Texts tokens = whole;
    for (std::size_t left = 1 + random.below(3); left > 0; --left) {
      std::string& token = tokens[random.below(tokens.size())];
      if (token.size() == 1 && !random.one_in(10)) continue;
      if (token.size() > 2 && random.one_in(2)) {
        token = '"' + random.mutated(token.substr(1, token.size() - 2)) + '"';
      } else {
        token = random.one_in(2) ? whole[random.below(whole.size())]
                                 : write(random, any_node(random, 1));
      }
    }
    const std::string text = join(tokens, " ");
    CAPTURE(text);
    const std::string errors = errors_in(text);
    if (errors.empty()) return;
    REQUIRE(contains(errors, ": error: "));
    for (const std::string_view line : split(errors, '\n')) {
      REQUIRE_MESSAGE(diagnostic.found_in(line), line);
    }
  });
}

TEST_CASE("manifest: any value may be of any kind") {
  const Texts whole = full_manifest();
  for (std::size_t start = 1; start < whole.size(); ++start) {
    if (whole[start - 1] != ":" && whole[start - 1] != "[") continue;
    std::size_t end = start;
    for (int depth = 0; end == start || depth > 0; ++end) {
      if (whole[end] == "{" || whole[end] == "[") ++depth;
      if (whole[end] == "}" || whole[end] == "]") --depth;
    }
    for (const char* value : {"null", "true", "-1", "1e999", R"("")", "[]", "[null]", "{}"}) {
      std::string text;
      for (std::size_t i = 0; i < whole.size(); ++i) {
        text += i == start ? value : i > start && i < end ? "" : whole[i];
      }
      CAPTURE(text);
      REQUIRE_NOTHROW(errors_in(text));
    }
  }
}

TEST_CASE("manifest: a mistyped key is pointed at, with the key that was meant") {
  for_all(200, [](Random& random) {
    const std::string key = random.pick({"name", "subscriptions", "ping_interval", "command",
                                         "concurrency", "filters", "max_attempts", "keep_only",
                                         "actor", "where", "importance", "window", "queue"});
    std::string typed = key;
    const std::size_t at = random.below(key.size() - 1);
    switch (random.below(4)) {
      case 0: typed.erase(at, 1); break;
      case 1: typed.insert(at, "z"); break;
      case 2: typed[at] = 'z'; break;
      default: std::swap(typed[at], typed[at + 1]);
    }
    if (typed == key) return;
    Texts tokens = full_manifest();
    const std::size_t index = index_of(tokens, key);
    tokens[index] = '"' + typed + '"';
    const Layout layout(random, tokens);
    const std::string errors = errors_in(layout.text);
    INFO(layout.error_at(index), typed, " is not in: ", errors);
    REQUIRE(has_line(errors, layout.error_at(index),
                     fmt::format(R"({}: unknown key; did you mean "{}"?)", typed, key)));
  });
}

TEST_CASE("manifest: wrong values are all listed, in order, each with its position and key") {
  struct Mistake {
    std::string key;
    std::string value;
    std::string path;
  };
  const std::vector<Mistake> mistakes{{"url", R"("ftp://relay.test")", "sources[0].url"},
                                      {"concurrency", "0", "sink.concurrency"},
                                      {"max_attempts", "1.5", "sink.retry.max_attempts"},
                                      {"actor", R"("[a")", "filters.drop[0].actor"},
                                      {"timeout", "30", "enrichment[0].timeout"},
                                      {"importance", R"("hihg")", "scoring.rules[0].importance"},
                                      {"max_size", "[]", "queue.max_size"}};
  for_all(100, [&](Random& random) {
    Texts tokens = full_manifest();
    std::vector<std::pair<std::size_t, std::string>> made;
    for (const Mistake& mistake : mistakes) {
      if (random.one_in(2)) continue;
      made.emplace_back(index_of(tokens, mistake.key) + 2, mistake.path);
      tokens[made.back().first] = mistake.value;
    }
    const Layout layout(random, tokens);
    const std::string errors = errors_in(layout.text);
    CAPTURE(errors);
    const auto lines = split(errors, '\n');
    REQUIRE_EQ(errors.empty() ? 0 : lines.size(), made.size());
    for (std::size_t i = 0; i < made.size(); ++i) {
      const std::string start = layout.error_at(made[i].first) + made[i].second + ": ";
      REQUIRE_EQ(lines[i].substr(0, start.size()), start);
    }
  });
}

TEST_CASE("manifest: a syntax error is pointed at") {
  for_all(200, [](Random& random) {
    Texts tokens = full_manifest();
    const std::size_t index = random.below(tokens.size());
    tokens[index] = random.pick({"'a'", "=", "\u201C"});
    const Layout layout(random, tokens);
    const std::string errors = errors_in(layout.text);
    REQUIRE_MESSAGE(has_line(errors, layout.error_at(index)), layout.error_at(index), errors);
  });
}

TEST_CASE("manifest: an unknown key is a warning, unless it is in a rule or given twice") {
  const std::string start = R"({"name": "a", "sink": {"type": "stdout"},)"
                            "\n";
  CHECK_EQ(Manifest::parse(start + R"("colour": 1})", "kite.json").warnings(),
           Texts{"kite.json:2:1: warning: colour: unknown key, ignored"});
  CHECK(has_line(errors_in(start + R"("filters": {"drop": [{"colour": 1}]}})"),
                 "kite.json:2:23: error: filters.drop[0].colour: unknown key"));
  CHECK_EQ(errors_in(start + R"("name": "b"})"), "kite.json:2:1: error: name: duplicate key");
}

/// `path` in the working directory, or in the nearest one above it that has it.
std::string find_upwards(std::string path) {
  for (int levels = 0; levels < 4 && !file_exists(path); ++levels) path.insert(0, "../");
  return path;
}

TEST_CASE("manifest: docs/reference.md is up to date") {
  const std::string page = read_text_file(find_upwards("docs/reference.md"), kMiB);
  const bool is_current = page == reference_page(manifest_type());
  CHECK_MESSAGE(is_current, "run `kite reference > docs/reference.md`");
}

}  // namespace
}  // namespace kite::test
