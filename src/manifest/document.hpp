#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "manifest/option.hpp"

namespace kite {

/// A file has errors. `what()` is its diagnostics, one a line, ready to print.
class DocumentError : public UsageError {
 public:
  using UsageError::UsageError;
};

/// One value of a JSON or YAML file, as JSON that can still tell where in the file each part is.
struct Document {
  std::string file_name;
  std::shared_ptr<const std::string> source;
  std::string json;
  /// Offsets in `json`, rising, and those in `source` that they came from. None if they are equal.
  std::vector<std::pair<std::size_t, std::size_t>> origins;

  /// For JSON that may have comments, and has not been checked yet.
  static Document of_json(std::string file_name, std::string text);

  std::size_t source_offset(std::size_t json_offset) const;
  /// `kite.json:3:12`
  std::string place_of(std::size_t json_offset) const;
};

/// The documents of a file: JSON if it is named so, and otherwise YAML. Throws a DocumentError.
std::vector<Document> parse_documents(const std::string& file_name, std::string text);

/// Gives the text of a file that a setting names, or throws an Error.
using FileReader = std::function<std::string(const std::string& path)>;

/// From the working directory. Throws a UsageError.
std::string read_settings_file(const std::string& path);

/// A document that was read by its declaration, and has no errors.
struct Checked {
  Document document;
  Setting root;
  /// Ready to print, one a line.
  std::vector<std::string> warnings;

  std::string place_of(const Setting& setting) const { return document.place_of(setting.offset()); }
  [[noreturn]] void refuse(const Setting& setting, std::string_view message) const;
};

/// Throws a DocumentError that lists everything that is wrong.
Checked check_document(Document document, const Type& type,
                       const FileReader& read_file = read_settings_file);

/// The same, for a JSON or YAML file that must hold one document.
Checked check_file(const std::string& path, const Type& type,
                   const FileReader& read_file = read_settings_file);

}  // namespace kite
