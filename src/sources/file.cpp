#include "sources/file.hpp"

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/utf8.hpp"
#include "io/worker.hpp"
#include "sources/event_splitter.hpp"

namespace kite {
namespace {

constexpr std::size_t kReadBytes = 256 * kKiB;

/// Used on the worker's thread only.
class Reader {
 public:
  struct Chunk {
    std::vector<EventSplitter::Item> items;
    bool is_last = false;
  };

  explicit Reader(std::string path) : path_(std::move(path)) {}

  Chunk read() {
    // Opened here, because opening a named pipe waits for its writer.
    if (!file_ && path_ != "-") file_ = open_for_reading(path_);
    const std::string bytes = read_some(file_ ? file_.get() : STDIN_FILENO, kReadBytes, path_);
    if (!bytes.empty()) return {splitter_.feed(decoder_.feed(bytes))};
    Chunk last{splitter_.feed(decoder_.finish()), true};
    for (auto& item : splitter_.finish()) last.items.push_back(std::move(item));
    return last;
  }

 private:
  std::string path_;
  Fd file_;
  TextDecoder decoder_;
  EventSplitter splitter_{kMaxEventBytes};
};

class FileSource final : public Source {
 public:
  FileSource(const std::string& path, const SourceContext& context)
      : name_(context.name),
        label_(path == "-" ? "stdin" : path),
        host_(context.host),
        reader_(std::make_shared<Reader>(path)),
        worker_(context.loop) {
    read_on();
  }

  void set_paused(bool paused) override {
    paused_ = paused;
    read_on();
  }

  void close() override { finished_ = true; }

  SourceStatus status() const override {
    return {!finished_, finished_, finished_ ? "finished" : "reading"};
  }

 private:
  void read_on() {
    if (paused_ || finished_ || std::exchange(reading_, true)) return;
    worker_.run([reader = reader_] { return reader->read(); },
                [this](Reader::Chunk chunk) { hand_in(std::move(chunk)); });
  }

  void hand_in(Reader::Chunk chunk) {
    if (finished_) return;
    for (EventSplitter::Item& item : chunk.items) {
      std::string fault = item.size > item.bytes.size() ? oversized_fault(item.size)
                          : item.bytes == "[" ? "the file ends before this array is closed"
                                              : "";
      host_.submit({.bytes = std::move(item.bytes),
                    .origin = name_,
                    .place = fmt::format("{}:{}", label_, item.line),
                    .fault = std::move(fault)});
    }
    reading_ = false;
    finished_ = chunk.is_last;
    if (finished_) host_.source_changed();
    read_on();
  }

  std::string name_;
  std::string label_;
  SourceHost& host_;
  std::shared_ptr<Reader> reader_;
  bool paused_ = false;
  bool reading_ = false;
  bool finished_ = false;
  Worker worker_;
};

}  // namespace

std::unique_ptr<Source> open_file_source(const std::string& path, const SourceContext& context) {
  if (path != "-" && access(path.c_str(), R_OK) != 0) {
    throw UsageError("cannot read {}: {}", path, errno_text());
  }
  return std::make_unique<FileSource>(path, context);
}

}  // namespace kite
