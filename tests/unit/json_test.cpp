#include <sqlite3.h>

#include <bit>
#include <set>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "json/build.hpp"
#include "json/check.hpp"
#include "json/compare.hpp"
#include "tests/unit/support/json_model.hpp"

namespace kite::test {
namespace {

using json::Kind;
using json::View;

/// SQLite's verdict. It stops at a zero byte, and does not check the encoding.
bool is_json(const std::string& text) {
  static sqlite3_stmt* const statement = [] {
    sqlite3* database = nullptr;
    sqlite3_stmt* prepared = nullptr;
    sqlite3_open(":memory:", &database);
    sqlite3_prepare_v2(database, "SELECT json_valid(?)", -1, &prepared, nullptr);
    return prepared;
  }();
  if (text.find('\0') != std::string::npos || !is_utf8(text)) return false;
  sqlite3_reset(statement);
  sqlite3_bind_text(statement, 1, text.c_str(), -1, nullptr);
  REQUIRE_EQ(sqlite3_step(statement), SQLITE_ROW);
  return sqlite3_column_int(statement, 0) == 1;
}

void require_same(View view, const Node& node) {
  REQUIRE_EQ(view.kind(), node.kind);
  if (node.kind <= Kind::boolean) REQUIRE_EQ(view.raw(), node.text);
  if (node.kind == Kind::number) {
    REQUIRE_EQ(std::stod(std::string(view.raw())), node.thousandths / 1000.0);
  }
  if (node.kind == Kind::string) {
    REQUIRE_EQ(view.text(), node.text);
    REQUIRE(view.equals(node.text));
    REQUIRE_FALSE(view.equals(node.text + "x"));
  }
  std::size_t count = 0;
  for (const json::Child& item : view.items()) require_same(item.value, node.children.at(count++));
  for (const json::Child& member : view.members()) count += member.key.is(Kind::string) ? 1U : 0U;
  REQUIRE_EQ(count, node.children.size());
  for (std::size_t i = 0; i < count; ++i) {
    const Node& child = node.children[i];
    require_same(node.kind == Kind::object ? view[child.key] : view.at(i), child);
  }
  REQUIRE(view.at(count).is(Kind::absent));
  REQUIRE(view["no such key"].is(Kind::absent));
}

void require_inside(View view, std::string_view text) {
  REQUIRE((view.raw().begin() >= text.begin() && view.raw().end() <= text.end()));
  REQUIRE_LE(view.text().size(), view.raw().size());
  for (const json::Child& member : view.members()) require_inside(member.value, view.raw());
  for (const json::Child& item : view.items()) require_inside(item.value, view.raw());
}

void change_something(Random& random, Node& node) {
  if (!node.children.empty() && !random.one_in(4)) {
    Node& child = node.children[random.below(node.children.size())];
    if (node.kind == Kind::object && random.one_in(3)) {
      child.key += "x";
    } else {
      change_something(random, child);
    }
  } else if (node.kind >= Kind::array) {
    node.children.push_back({Kind::null, "null"});
  } else if (node.kind == Kind::number) {
    ++node.thousandths;
  } else if (node.kind == Kind::string) {
    node.text += any_character(random);
  } else {
    node.kind = Kind::string;
  }
}

TEST_CASE("json: both checks agree with SQLite, on generated and on mutated text") {
  for_all(600, [](Random& random) {
    const std::string whole = write(random, any_node(random, 2));
    REQUIRE_MESSAGE(is_json(whole), whole);
    for (int mutations = 0; mutations < 10; ++mutations) {
      const std::string text = mutations == 0 ? whole : random.mutated(whole);
      CAPTURE(text);
      const auto error = json::check_grammar(text);
      REQUIRE_EQ(!error, is_json(text));
      REQUIRE_EQ(!json::check(text), !error);
      if (error) REQUIRE_LE(error->offset, text.size());
    }
  });
}

TEST_CASE("json: awkward values are valid") {
  for (const char* text : {"18446744073709551616", "1e999", "-0", R"("\ud83d")", R"("\u0000")"}) {
    CHECK_MESSAGE(!json::check(text), std::string(text));
  }
}

TEST_CASE("json: nesting stops at the limit") {
  for (const std::size_t depth : {kMaxNesting, kMaxNesting + 1, kMiB}) {
    for (const std::string inside : {"", "1"}) {
      const std::string text = std::string(depth, '[') + inside + std::string(depth, ']');
      INFO(depth, " levels around \"", inside, "\"");
      CHECK_EQ(!json::check(text), depth <= kMaxNesting);
      CHECK_EQ(!json::check_grammar(text), depth <= kMaxNesting);
    }
  }
}

TEST_CASE("json: a View reads back what was written") {
  for_all(300, [](Random& random) {
    const Node node = any_node(random);
    const std::string text = " " + write(random, node) + "\r\n";
    CAPTURE(text);
    require_same(View(text), node);
  });
  CHECK_EQ(View(R"({"a": 1, "\u0061": 2})")["a"].raw(), "2");
}

TEST_CASE("json: a View of broken text stays inside it") {
  for_all(1000, [](Random& random) {
    const std::string text = random.mutated(random.mutated(write(random, any_node(random, 2))));
    CAPTURE(text);
    require_inside(View(text), text);
  });
}

TEST_CASE("json: minify and indent change only white space") {
  for_all(500, [](Random& random) {
    const Texts tokens = spell(random, any_node(random));
    const std::string text = lay_out(random, tokens);
    CAPTURE(text);
    REQUIRE_EQ(json::minify(text), join(tokens, ""));
    REQUIRE_EQ(json::is_minified(text), text == join(tokens, ""));
    REQUIRE(json::is_minified(join(tokens, "")));
    REQUIRE(is_json(json::indent(text)));
    REQUIRE_EQ(json::minify(json::indent(text)), join(tokens, ""));
  });
  CHECK_EQ(json::indent(R"({"a":[1,{}],"b":"{,"})"),
           "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": \"{,\"\n}");
}

TEST_CASE("json: any bytes are written as valid JSON, and text reads back") {
  for_all(2000, [](Random& random) {
    const std::string bytes = random.one_in(2) ? any_bytes(random) : any_text(random, 10);
    const std::string quoted = json::quote(bytes);
    CAPTURE(quoted);
    REQUIRE(is_json(quoted));
    REQUIRE_EQ(View(quoted).text() == bytes, is_utf8(bytes));
    const auto number = std::bit_cast<double>(random.one_in(9) ? ~0ULL : random.bits());
    REQUIRE(is_json(json::Object().add(bytes, json::Array().add(number).add(bytes)).text()));
  });
}

TEST_CASE("json: comments and trailing commas become spaces, and nothing moves") {
  for_all(500, [](Random& random) {
    std::string text;
    std::string expected;
    const auto add_blanked = [&](const std::string& extra) {
      text += extra;
      for (const char c : extra) expected += c == '\n' ? c : ' ';
    };
    std::string previous;
    for (const std::string& token : spell(random, any_node(random))) {
      const bool follows_value = previous != "[" && previous != "{";
      if ((token == "]" || token == "}") && follows_value && random.one_in(2)) add_blanked(",");
      add_blanked(
          random.several(2, {" ", "\n", "// a \" ,]\n", "# /* b\n", "/**/", "/*/ \"\n, // é **/"}));
      text += token;
      expected += token;
      previous = token;
    }
    add_blanked(random.pick({"", "// no newline"}));
    REQUIRE_EQ(json::blank_comments(text), expected);
  });
}

TEST_CASE("json: blanking comments mends nothing else") {
  for (const std::string text :
       {"[,]", "{,}", "[1,,]", R"({"a":,})", "1,", "1 /* open", "1/**/2"}) {
    CHECK_MESSAGE(json::check_grammar(json::blank_comments(text)), text);
  }
}

TEST_CASE("json: numbers compare as the integers that they were scaled from") {
  for_all(3000, [](Random& random) {
    const auto any_integer = [&] {
      const auto size = static_cast<std::int64_t>(random.bits() >> (2 + random.below(62)));
      return random.one_in(2) ? size : -size;
    };
    const std::int64_t a = any_integer();
    const std::int64_t b = random.one_in(2) ? any_integer() : a + random.between(-1, 1);
    const int exponent = random.one_in(2) ? 0 : random.between(-1000, 1000);
    const std::string left = spell_number(random, a, exponent);
    const std::string right = spell_number(random, b, exponent);
    INFO(left, " and ", right);
    REQUIRE((json::compare_numbers(View(left), View(right)) == (a <=> b)));
    REQUIRE_EQ(json::identity(View(left)) == json::identity(View(right)), a == b);
  });
}

TEST_CASE("json: identity ignores spelling, and notices any change") {
  for_all(500, [](Random& random) {
    Node node = any_node(random);
    const std::string text = write(random, node);
    const std::string respelled = write(random, node);
    change_something(random, node);
    const std::string changed = write(random, node);
    INFO(text, "\n", respelled, "\n", changed);
    REQUIRE_EQ(json::identity(View(text)), json::identity(View(respelled)));
    REQUIRE_NE(json::identity(View(text)), json::identity(View(changed)));
  });
  std::set<std::string> identities;
  const Texts lookalikes{"[1,2]",        "[2,1]",        "[12]",        "[[1],2]",
                         "[[1,2]]",      "[]",           "{}",          R"(["ab"])",
                         R"(["a","b"])", R"({"a":"b"})", R"("\ud83d")", R"("\ud83e")"};
  for (const std::string& text : lookalikes) identities.insert(json::identity(View(text)));
  CHECK_EQ(identities.size(), lookalikes.size());
}

}  // namespace
}  // namespace kite::test
