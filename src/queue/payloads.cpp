#include "queue/payloads.hpp"

#include <lz4frame.h>

#include "base/limits.hpp"

namespace kite::queue {
namespace {

std::string compress(std::string_view bytes) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.contentSize = bytes.size();
  preferences.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled;
  std::string frame(LZ4F_compressFrameBound(bytes.size(), &preferences), '\0');
  const std::size_t size =
      LZ4F_compressFrame(frame.data(), frame.size(), bytes.data(), bytes.size(), &preferences);
  if (LZ4F_isError(size) != 0) throw Error("cannot compress an event: {}", LZ4F_getErrorName(size));
  frame.resize(size);
  return frame;
}

LZ4F_dctx* decompressor() {
  thread_local const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> context(
      [] {
        LZ4F_dctx* made = nullptr;
        if (LZ4F_isError(LZ4F_createDecompressionContext(&made, LZ4F_VERSION)) != 0) {
          throw std::bad_alloc();
        }
        return made;
      }(),
      LZ4F_freeDecompressionContext);
  return context.get();
}

std::optional<std::string> decompress(std::string_view frame) {
  LZ4F_dctx* context = decompressor();
  LZ4F_resetDecompressionContext(context);
  LZ4F_frameInfo_t info{};
  std::size_t taken = frame.size();
  if (frame.empty() || LZ4F_isError(LZ4F_getFrameInfo(context, &info, frame.data(), &taken)) != 0 ||
      info.contentChecksumFlag != LZ4F_contentChecksumEnabled ||
      info.contentSize > kMaxEventBytes) {
    return std::nullopt;
  }
  frame.remove_prefix(taken);
  std::string bytes(info.contentSize, '\0');
  std::size_t made = bytes.size();
  taken = frame.size();
  const std::size_t still_wanted =
      LZ4F_decompress(context, bytes.data(), &made, frame.data(), &taken, nullptr);
  if (still_wanted != 0 || made != bytes.size()) return std::nullopt;
  return bytes;
}

EventPtr read_event(Queue& queue, Seq seq) {
  auto bytes = read_payload(queue, seq);
  if (!bytes) return nullptr;
  try {
    return std::make_shared<const Event>(std::move(*bytes));
  } catch (const InvalidEvent&) {
    return nullptr;
  }
}

}  // namespace

Seq append_payload(Queue& queue, std::string_view bytes) {
  queue.run("INSERT INTO payloads(body) VALUES(?)", Blob{compress(bytes)});
  return queue.last_rowid();
}

void replace_payload(Queue& queue, Seq seq, std::string_view bytes) {
  queue.run("INSERT OR REPLACE INTO payloads VALUES(?, ?)", seq, Blob{compress(bytes)});
}

std::optional<std::string> read_payload(Queue& queue, Seq seq) {
  Rows rows = queue.query("SELECT body FROM payloads WHERE seq = ?", seq);
  if (!rows.next()) return std::nullopt;
  return decompress(rows.view(0));
}

Record read_record(Queue& queue, Seq seq) {
  Rows rows = queue.query(
      "SELECT received_at, coalesce(importance, 1), score_reason, object "
      "FROM events LEFT JOIN enrichments USING(seq) WHERE seq = ?",
      seq);
  if (!rows.next() || rows.as<std::uint64_t>(1) >= kImportanceNames.size()) return {.seq = seq};
  return {
      seq,         read_event(queue, seq), rows.instant(0), rows.as<Importance>(1), rows.text(2),
      rows.text(3)};
}

}  // namespace kite::queue
