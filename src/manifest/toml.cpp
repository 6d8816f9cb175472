#include "manifest/toml.hpp"

#include <toml++/toml.h>

#include <sstream>

#include "base/utf8.hpp"
#include "json/build.hpp"

namespace kite {
namespace {

class JsonWriter {
 public:
  explicit JsonWriter(Document& document) : document_(document) {
    const std::string& text = *document.source;
    for (std::size_t at = 0; (at = text.find('\n', at)) != std::string::npos;)
      line_starts_.push_back(++at);
  }

  /// Columns count characters, so after one that is not ASCII this is a little early.
  std::size_t offset_of(const toml::source_position& position) const {
    if (position.line == 0 || position.line > line_starts_.size()) return 0;
    return line_starts_[position.line - 1] + position.column - 1;
  }

  void write(const toml::node& node) {
    std::string& json = document_.json;
    document_.origins.emplace_back(json.size(), offset_of(node.source().begin));
    const auto separate = [&] { json += json.back() == '{' || json.back() == '[' ? "" : ","; };
    if (const toml::table* table = node.as_table()) {
      json += '{';
      for (const auto& [key, value] : *table) {
        separate();
        json += json::quote(key.str()) + ":";
        write(value);
      }
      json += '}';
    } else if (const toml::array* array = node.as_array()) {
      json += '[';
      for (const toml::node& item : *array) {
        separate();
        write(item);
      }
      json += ']';
    } else {
      json += scalar(node).text();
    }
  }

 private:
  static json::Value scalar(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* flag = node.as_boolean()) return flag->get();
    if (const auto* whole = node.as_integer()) return whole->get();
    if (const auto* number = node.as_floating_point()) return number->get();
    std::ostringstream text;
    if (const auto* both = node.as_date_time()) text << both->get();
    if (const auto* date = node.as_date()) text << date->get();
    if (const auto* time = node.as_time()) text << time->get();
    return text.str();
  }

  Document& document_;
  std::vector<std::size_t> line_starts_{0};
};

}  // namespace

Document parse_toml(const std::string& file_name, std::string text) {
  Document document{file_name, std::make_shared<const std::string>(std::move(text))};
  JsonWriter writer(document);
  try {
    writer.write(toml::parse(*document.source));
  } catch (const toml::parse_error& error) {
    throw DocumentError("{}: error: {}", document.place_of(writer.offset_of(error.source().begin)),
                        printable(error.description()));
  }
  return document;
}

}  // namespace kite
