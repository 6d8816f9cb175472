#include "manifest/document.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/check.hpp"
#include "manifest/reader.hpp"
#include "manifest/yaml.hpp"

namespace kite {

Document Document::of_json(std::string file_name, std::string text) {
  std::string json = json::blank_comments(text);
  return {std::move(file_name), std::make_shared<const std::string>(std::move(text)),
          std::move(json)};
}

std::size_t Document::source_offset(std::size_t json_offset) const {
  if (origins.empty()) return json_offset;
  const auto after =
      std::upper_bound(origins.begin() + 1, origins.end(), std::pair(json_offset, SIZE_MAX));
  return std::prev(after)->second;
}

std::string Document::place_of(std::size_t json_offset) const {
  return printable(file_name + ":" + LineCounter(*source).advance_to(source_offset(json_offset)));
}

std::vector<Document> parse_documents(const std::string& file_name, std::string text) {
  if (!to_lower(file_name).ends_with(".json")) return parse_yaml(file_name, std::move(text));
  Document document = Document::of_json(file_name, std::move(text));
  if (const auto error = json::check_grammar(document.json)) {
    throw DocumentError("{}: error: {}", document.place_of(error->offset), error->message);
  }
  return {std::move(document)};
}

std::string read_settings_file(const std::string& path) {
  try {
    return read_text_file(path, kMaxManifestBytes);
  } catch (const Error& error) {
    throw UsageError("{}", error.what());
  }
}

void Checked::refuse(const Setting& setting, std::string_view message) const {
  throw DocumentError("{}: error: {}", place_of(setting),
                      printable(fmt::format("{}{}{}", setting.path(),
                                            setting.path().empty() ? "" : ": ", message)));
}

Checked check_document(Document document, const Type& type, const FileReader& read_file) {
  Diagnostics diagnostics;
  Setting root = read_settings(document.json, type, diagnostics, read_file);
  std::vector<std::string> lines = diagnostics.lines(document);
  if (diagnostics.count(Severity::error) > 0) throw DocumentError("{}", join(lines, "\n"));
  return {std::move(document), std::move(root), std::move(lines)};
}

Checked check_file(const std::string& path, const Type& type, const FileReader& read_file) {
  std::vector<Document> documents = parse_documents(path, read_file(path));
  if (documents.size() != 1) {
    throw DocumentError("{}: error: expected one document, found {}",
                        documents.empty() ? printable(path) + ":1:1" : documents[1].place_of(0),
                        documents.size());
  }
  return check_document(std::move(documents.front()), type, read_file);
}

}  // namespace kite
