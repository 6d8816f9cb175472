#include "manifest/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <deque>
#include <map>
#include <set>
#include <sstream>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/build.hpp"
#include "json/check.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxExpandedBytes = 4 * kMiB;
constexpr std::size_t kMaxDepth = 100;
constexpr std::size_t kMaxDocuments = 1000;

struct TreeNode {
  enum class Kind { scalar, sequence, map };

  Kind kind;
  YAML::Mark mark;
  std::string text;
  /// Neither quoted nor tagged as a string.
  bool is_plain = false;
  /// A map's keys and values take turns. An alias is the very node that it names.
  std::vector<const TreeNode*> children;
};

[[noreturn]] void refuse(const YAML::Mark& mark, const std::string& why) {
  throw YAML::ParserException(mark, why);
}

/// yaml-cpp turns the escapes `\_` and `\N` into one byte of Latin-1.
std::string with_escapes_as_utf8(std::string_view text) {
  std::string mended;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) mended += '\xC2';
    mended += text.substr(0, std::max<std::size_t>(length, 1));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return mended;
}

/// Builds one document's tree, in which nothing is expanded yet.
class TreeBuilder final : public YAML::EventHandler {
 public:
  const TreeNode* root() const { return nodes_.empty() ? nullptr : &nodes_.front(); }

  /// Returns whether there was a document. What is never closed is blamed where it begins, since
  /// the parser only notices at the end of the file.
  bool build(YAML::Parser& parser) {
    try {
      return parser.HandleNextDocument(*this) && root() != nullptr;
    } catch (const YAML::ParserException& error) {
      if (open_.empty()) throw;
      if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR)
        refuse(nodes_.back().mark, "a quote that follows is never closed");
      if (error.msg == YAML::ErrorMsg::END_OF_MAP_FLOW)
        refuse(open_.back()->mark, "this { lacks its }, or a comma or quotes inside");
      if (error.msg == YAML::ErrorMsg::END_OF_SEQ_FLOW)
        refuse(open_.back()->mark, "this [ lacks its ], or a comma or quotes inside");
      throw;
    }
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // It is marked where the next token is, which may be many lines on.
    const bool follows_key = !open_.empty() && open_.back()->kind == TreeNode::Kind::map &&
                             open_.back()->children.size() % 2 == 1;
    add({TreeNode::Kind::scalar, follows_key ? open_.back()->children.back()->mark : mark, "null",
         true},
        anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(mark, tag);
    add({TreeNode::Kind::scalar, mark, with_escapes_as_utf8(value),
         tag != "!" && !tag.ends_with(":str")},
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const TreeNode* named = anchors_[anchor];
    if (named == nullptr || std::find(open_.begin(), open_.end(), named) != open_.end() ||
        open_.empty()) {
      refuse(mark, "an alias cannot stand inside what it names");
    }
    open_.back()->children.push_back(named);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(TreeNode::Kind::sequence, mark, tag, anchor);
  }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(TreeNode::Kind::map, mark, tag, anchor);
  }
  void OnMapEnd() override { open_.pop_back(); }

 private:
  static void check_tag(const YAML::Mark& mark, const std::string& tag) {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      refuse(mark, fmt::format("the tag {} means nothing here; quote text that starts with !",
                               clip(tag, 60)));
    }
  }

  TreeNode& add(TreeNode node, YAML::anchor_t anchor) {
    // The parser can go on making empty nodes for ever.
    if (nodes_.size() > kMaxManifestBytes) refuse(node.mark, "this is not YAML");
    TreeNode& added = nodes_.emplace_back(std::move(node));
    if (!open_.empty()) open_.back()->children.push_back(&added);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &added;
    return added;
  }

  void open(TreeNode::Kind kind, const YAML::Mark& mark, const std::string& tag,
            YAML::anchor_t anchor) {
    check_tag(mark, tag);
    if (open_.size() == kMaxDepth)
      refuse(mark, fmt::format("nesting is deeper than the limit of {}", kMaxDepth));
    open_.push_back(&add({kind, mark}, anchor));
  }

  std::deque<TreeNode> nodes_;
  std::vector<TreeNode*> open_;
  std::map<YAML::anchor_t, const TreeNode*> anchors_;
};

/// The JSON for a plain scalar that is a number.
std::optional<std::string> as_number(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0o")) {
    const auto value = parse_unsigned(text.substr(2), text[1] == 'x' ? 16 : 8);
    return value ? std::optional(std::to_string(*value)) : std::nullopt;
  }
  std::string number = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view digits = text.substr(0, text.find_first_of("eE"));
  if (digits.find_first_of("0123456789") == std::string_view::npos ||
      digits.find_first_not_of("0123456789.") != std::string_view::npos) {
    return std::nullopt;
  }
  const std::size_t zeros = std::min(digits.find_first_not_of('0'), digits.size());
  if (zeros == digits.size() || digits[zeros] == '.') number += '0';
  number += digits.substr(zeros);
  if (number.ends_with('.')) number += '0';
  number += text.substr(digits.size());
  if (json::check_grammar(number)) return std::nullopt;
  return number;
}

std::string scalar_json(const TreeNode& node) {
  if (!node.is_plain) return json::quote(node.text);
  if (node.text == "null") return node.text;
  if (node.text == "true" || node.text == "True" || node.text == "TRUE") return "true";
  if (node.text == "false" || node.text == "False" || node.text == "FALSE") return "false";
  const auto number = as_number(node.text);
  return number ? *number : json::quote(node.text);
}

class JsonWriter {
 public:
  /// `spent` counts the bytes of all the file's documents.
  JsonWriter(Document& document, std::size_t& spent) : document_(document), spent_(spent) {}

  void write(const TreeNode& node, std::size_t depth) {
    check_depth(node, depth);
    if (node.kind == TreeNode::Kind::scalar) {
      put(node, scalar_json(node));
    } else if (node.kind == TreeNode::Kind::sequence) {
      put(node, "[");
      for (const TreeNode* item : node.children) {
        separate();
        write(*item, depth + 1);
      }
      document_.json += ']';
    } else {
      put(node, "{");
      std::set<std::string> written;
      write_members(node, depth, written);
      document_.json += '}';
    }
  }

 private:
  static void check_depth(const TreeNode& node, std::size_t depth) {
    if (depth > kMaxDepth)
      refuse(node.mark, fmt::format("nesting is deeper than the limit of {}", kMaxDepth));
  }

  static bool is_merge(const TreeNode& key) { return key.is_plain && key.text == "<<"; }

  void spend(const TreeNode& node, std::size_t bytes) {
    spent_ += bytes + 1;
    if (spent_ > kMaxExpandedBytes) {
      refuse(node.mark,
             fmt::format("with its aliases expanded, the file is larger than the limit of {} MiB",
                         kMaxExpandedBytes / kMiB));
    }
  }

  void put(const TreeNode& node, std::string_view json) {
    spend(node, json.size());
    document_.origins.emplace_back(document_.json.size(),
                                   static_cast<std::size_t>(std::max(node.mark.pos, 0)));
    document_.json += json;
  }

  void separate() {
    if (document_.json.back() != '[' && document_.json.back() != '{') document_.json += ',';
  }

  /// A map's own keys win over those merged into it, and an earlier merge over a later one.
  void write_members(const TreeNode& map, std::size_t depth, std::set<std::string>& written) {
    check_depth(map, depth);
    spend(map, 0);
    if (map.kind != TreeNode::Kind::map) refuse(map.mark, "<< takes a map, or a list of maps");
    std::set<std::string> own;
    std::vector<const TreeNode*> merged;
    for (std::size_t at = 0; at + 1 < map.children.size(); at += 2) {
      const TreeNode& key = *map.children[at];
      const TreeNode& value = *map.children[at + 1];
      spend(key, key.text.size());
      if (key.kind != TreeNode::Kind::scalar)
        refuse(key.mark, "a key must be text; quote text that starts with { or [");
      if (is_merge(key) && value.kind == TreeNode::Kind::sequence) {
        merged.insert(merged.end(), value.children.begin(), value.children.end());
        spend(value, value.children.size());
      } else if (is_merge(key)) {
        merged.push_back(&value);
      } else if (!own.insert(key.text).second) {
        refuse(key.mark, fmt::format("duplicate key \"{}\"", clip(key.text, 200)));
      } else if (written.insert(key.text).second) {
        separate();
        put(key, json::quote(key.text) + ":");
        write(value, depth + 1);
      }
    }
    for (const TreeNode* other : merged) write_members(*other, depth + 1, written);
  }

  Document& document_;
  std::size_t& spent_;
};

/// yaml-cpp would guess another encoding from these, or end the text early.
void check_characters(std::string_view text) {
  YAML::Mark mark;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(character_length(rest))) {
    mark.pos = static_cast<int>(text.size() - rest.size());
    const auto byte = static_cast<unsigned char>(rest.front());
    if (character_length(rest) == 0)
      refuse(mark, fmt::format("the byte 0x{:02X} is not UTF-8", byte));
    if (byte < ' ' && !is_space(rest.front())) refuse(mark, "YAML cannot hold a control character");
  }
}

/// yaml-cpp's messages speak of its own state, and not of the usual causes.
std::string in_plain_words(const std::string& message, std::string_view source, std::size_t at) {
  namespace said = YAML::ErrorMsg;
  if (message == said::DOC_IN_SCALAR) return "a quote is never closed";
  if (message == said::UNKNOWN_TOKEN) return "text with this character needs quotes here";
  if (message != said::END_OF_MAP && message != said::END_OF_SEQ && message != said::MAP_VALUE &&
      message != said::BLOCK_ENTRY) {
    return message;
  }
  const std::string_view line = source.substr(source.substr(0, at).rfind('\n') + 1);
  if (contains(line.substr(0, line.find_first_not_of(" \t")), "\t"))
    return "YAML is indented with spaces, not tabs";
  if (contains(source.substr(0, at), ":\u00A0"))
    return "this does not fit here; a colon above is followed by a no-break space";
  return "this does not fit here; check the indentation, the quotes, and any \": \" in plain text";
}

}  // namespace

std::vector<Document> parse_yaml(const std::string& file_name, std::string text) {
  // yaml-cpp knows no other line end, and only finds an open quote if something follows it.
  for (std::size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  const Document whole{file_name, std::make_shared<const std::string>(std::move(text))};
  std::vector<Document> documents;
  try {
    check_characters(*whole.source);
    std::istringstream stream(*whole.source +
                              (whole.source->ends_with('\n') ? "...\n" : "\n...\n"));
    YAML::Parser parser(stream);
    std::size_t spent = 0;
    for (std::size_t count = 0;; ++count) {
      TreeBuilder tree;
      if (!tree.build(parser)) break;
      const TreeNode& root = *tree.root();
      const bool is_empty = root.is_plain && root.text == "null";
      if (count == kMaxDocuments) {
        refuse(root.mark, is_empty
                              ? "this is not YAML"
                              : fmt::format("a file holds at most {} documents", kMaxDocuments));
      }
      if (!is_empty) JsonWriter(documents.emplace_back(whole), spent).write(root, 0);
    }
  } catch (const YAML::Exception& error) {
    const auto at = static_cast<std::size_t>(std::max(error.mark.pos, 0));
    throw DocumentError("{}: error: {}", whole.place_of(at),
                        printable(in_plain_words(error.msg, *whole.source, at)));
  }
  return documents;
}

}  // namespace kite
