#include "queue/scan.hpp"

#include <re2/re2.h>
#include <sqlite3.h>

#include "base/text.hpp"
#include "event/facts.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

using Key = Term::Key;

constexpr Millis kSliceTime{250};
/// Each window of seqs is one run of the statement. The first is small, for a quick first page.
constexpr Seq kFirstWindow = 1000;
constexpr Seq kLargestWindow = 64'000;

/// For LIKE, with `*` as the only wildcard.
std::string pattern_of(const Term& term, std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (c == '%' || c == '_' || c == '\\') pattern += '\\';
    pattern += c == '*' ? '%' : c;
  }
  return term.key == Key::type ? "%" + pattern + "%" : pattern;
}

/// Rows from format 1 cannot answer these, so their events are read.
bool is_label(const Term& term) {
  return term.key == Key::type || term.key == Key::hook || term.key == Key::actor;
}

template <typename Names>
auto index_in(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) - names.begin();
}

/// The terms that rows can answer, as one statement.
class Query {
 public:
  Query(Queue& queue, const Selection& selection, bool is_newest_first) : queue_(queue) {
    std::vector<std::string> sinks;
    for (const Term& term : selection.terms) {
      if (term.key != Key::sink || term.is_negated) continue;
      for (const std::string& sink : term.texts) sinks.push_back(bound(sink));
    }
    if (!sinks.empty()) at_sinks_ = fmt::format(" AND sink IN ({})", join(sinks, ", "));

    std::string sql = "SELECT seq, hook IS NULL FROM events WHERE seq BETWEEN ?1 AND ?2";
    for (const Term& term : selection.terms) {
      if (term.key >= Key::word) continue;
      const std::string test =
          fmt::format("{}({})", term.is_negated ? "NOT " : "", condition(term));
      sql += " AND " + (is_label(term) ? "(" + test + ") IS NOT FALSE" : test);
    }
    sql = with_numbers(sql + (is_newest_first ? " ORDER BY seq DESC" : " ORDER BY seq"));
    sqlite3_stmt* prepared = nullptr;
    queue.check(sqlite3_prepare_v2(queue.native(), sql.c_str(), -1, &prepared, nullptr));
    statement_.reset(prepared);
  }

  Rows run(Seq first, Seq last) {
    sqlite3_bind_int64(statement_.get(), 1, first);
    sqlite3_bind_int64(statement_.get(), 2, last);
    int index = 2;
    for (const std::string& text : texts_)
      queue_.check(sqlite3_bind_text(statement_.get(), ++index, text.data(),
                                     static_cast<int>(text.size()), SQLITE_STATIC));
    return {queue_, statement_.get()};
  }

 private:
  std::string bound(std::string text) {
    texts_.push_back(std::move(text));
    return fmt::format("?{}", texts_.size() + 2);
  }

  static std::string has_delivery(std::string_view where) {
    return fmt::format("seq IN (SELECT seq FROM deliveries WHERE seq BETWEEN ?1 AND ?2 AND {})",
                       where);
  }

  /// With a `sink` term, it is the status at that sink.
  std::string has_status(const std::string& name) const {
    if (name == "running")
      return "seq IN (SELECT seq FROM runs WHERE state = {running}" + at_sinks_ + ")";
    if (name == "awaiting")
      return "seq IN (SELECT seq FROM sinks JOIN deliveries ON sink = name WHERE status = {ready} "
             "AND hold IN ({person}, {approval}) AND seq BETWEEN ?1 AND ?2" +
             at_sinks_ + ")";
    const std::string own = name == "waiting"
                                ? "+status <= {ready}"
                                : fmt::format("+status = {}", index_in(kStatusNames, name));
    if (!at_sinks_.empty()) return has_delivery(own + at_sinks_);
    // An event can have failed at one sink and still wait for another.
    return name == "failed" ? own + " OR " + has_delivery("status = {failed}") : own;
  }

  std::string has_value(const Term& term, const std::string& text) {
    switch (term.key) {
      case Key::status: return has_status(text);
      case Key::importance:
        return fmt::format("importance IS {}", index_in(kImportanceNames, text));
      case Key::sink: return has_delivery("+sink = " + bound(text));
      case Key::id: return "id = " + bound(text);
      case Key::source: return fmt::format("instr(source, {0}) OR instr(type, {0})", bound(text));
      case Key::type:
        return fmt::format(R"(long_type LIKE {} ESCAPE '\')", bound(pattern_of(term, text)));
      default: break;
    }
    const std::string_view column = term.key == Key::hook ? "hook" : "actor";
    if (!contains(text, "*")) return fmt::format("{} = {} COLLATE NOCASE", column, bound(text));
    return fmt::format(R"({} LIKE {} ESCAPE '\')", column, bound(pattern_of(term, text)));
  }

  std::string condition(const Term& term) {
    // With the plus sign, SQLite walks the window and not all of this range.
    if (term.key == Key::seq)
      return fmt::format("+seq BETWEEN {} AND {}", term.numbers.at(0), term.numbers.at(1));
    if (term.key == Key::after || term.key == Key::before)
      return fmt::format("received_at {} {}",
                         term.key == Key::after ? ">=" : "<=", term.numbers.at(0));
    std::vector<std::string> choices;
    choices.reserve(term.texts.size());
    for (const std::string& text : term.texts) choices.push_back(has_value(term, text));
    return join(choices, " OR ");
  }

  Queue& queue_;
  std::string at_sinks_;
  std::vector<std::string> texts_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
};

/// The strings of a JSON text that have escapes, decoded.
std::string escaped_strings(std::string_view text) {
  static const RE2 kString(R"(("(?:[^"\\]|\\.)*"))", RE2::Latin1);
  std::string all;
  if (!contains(text, "\\")) return all;
  re2::StringPiece rest(text.data(), text.size());
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, kString, &found);) {
    const std::string_view string(found.data(), found.size());
    if (contains(string, "\\")) all += json::View(string).text() + '\n';
  }
  return all;
}

/// A term, tried on the event itself.
class PayloadTest {
 public:
  explicit PayloadTest(const Term& term) : term_(&term) {
    if (term.key == Key::field) path_.emplace(term.path);
    if (term.key != Key::word) return;
    RE2::Options options(RE2::Quiet);
    options.set_literal(true);
    options.set_case_sensitive(false);
    word_ = std::make_unique<RE2>(term.texts.at(0), options);
    if (!word_->ok()) throw UsageError("the search is not UTF-8");
    may_be_escaped_ = !RE2::FullMatch(term.texts.at(0), "[-\\w .:@]*");
  }

  bool is_only_for_old_rows() const { return is_label(*term_); }

  /// `event` is null for bytes that are no event.
  bool passes(std::string_view bytes, const Event* event) const {
    return (word_ ? has_word(bytes, event) : event != nullptr && has_value(*event)) !=
           term_->is_negated;
  }

 private:
  bool has_word(std::string_view bytes, const Event* event) const {
    const auto is_in = [this](std::string_view text) {
      return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), *word_);
    };
    const auto is_in_json = [&](std::string_view text) {
      return is_in(text) || (may_be_escaped_ && is_in(escaped_strings(text)));
    };
    if (event == nullptr) return is_in_json(bytes);
    const json::View data = event->data();
    // Data that is text may be a form, whose fields are searched as they read.
    return is_in_json(event->member("kitesummary").raw()) ||
           is_in_json(event->member("subject").raw()) || is_in_json(data.raw()) ||
           (data.kind() < json::Kind::array && is_in_json(event->fields().raw()));
  }

  bool has_value(const Event& event) const {
    Facts facts(event);
    const json::View field = path_ ? path_->find(event) : json::View();
    if (path_ && field.is(json::Kind::absent)) return false;
    const std::string value = path_                     ? field.word()
                              : term_->key == Key::type ? facts.long_type()
                              : term_->key == Key::hook ? facts.hook()
                                                        : facts.actor();
    return std::ranges::any_of(term_->texts, [&](const std::string& text) {
      return sqlite3_strlike(pattern_of(*term_, text).c_str(), value.c_str(), '\\') == 0;
    });
  }

  const Term* term_;
  std::optional<FieldPath> path_;
  std::unique_ptr<RE2> word_;
  bool may_be_escaped_ = false;
};

bool passes_all(Queue& queue, const std::vector<PayloadTest>& tests, Seq seq, bool is_old_row) {
  const auto applies = [&](const PayloadTest& test) {
    return is_old_row || !test.is_only_for_old_rows();
  };
  if (std::ranges::none_of(tests, applies)) return true;
  const EventPtr event = read_record(queue, seq).event;
  const std::string invalid = event ? "" : read_payload(queue, seq).value_or("");
  return std::ranges::all_of(tests, [&](const PayloadTest& test) {
    return !applies(test) || test.passes(event ? event->bytes() : invalid, event.get());
  });
}

void narrow(Queue& queue, const Selection& selection, Span& span) {
  span.first = std::max(span.first, queue.integer("SELECT min(seq) FROM events").value_or(1));
  span.last = std::min(span.last, queue.integer("SELECT max(seq) FROM events").value_or(0));
  for (const Term& term : selection.terms) {
    if (term.key != Key::seq || term.is_negated) continue;
    span.first = std::max(span.first, term.numbers.at(0));
    span.last = std::min(span.last, term.numbers.at(1));
  }
}

}  // namespace

bool scan(Queue& queue, const Selection& selection, Span& span,
          const std::function<bool(Seq)>& visit) {
  const auto is_late = [deadline = std::chrono::steady_clock::now() + kSliceTime] {
    return std::chrono::steady_clock::now() > deadline;
  };
  const auto pass = [&span](Seq seq) {
    span.is_newest_first ? span.last = seq - 1 : span.first = seq + 1;
  };
  std::vector<PayloadTest> tests;
  for (const Term& term : selection.terms) {
    if (term.key >= Key::word || is_label(term)) tests.emplace_back(term);
  }
  narrow(queue, selection, span);
  Query query(queue, selection, span.is_newest_first);
  for (Seq window = kFirstWindow; !span.is_empty(); window = std::min(window * 4, kLargestWindow)) {
    const Seq first = span.is_newest_first ? std::max(span.first, span.last - window) : span.first;
    const Seq last = std::min(span.last, first + window);
    for (Rows rows = query.run(first, last); rows.next();) {
      const Seq seq = rows.integer(0);
      pass(seq);
      if (passes_all(queue, tests, seq, rows.integer(1) != 0) && !visit(seq)) return false;
      if (is_late()) return true;
    }
    pass(span.is_newest_first ? first : last);
    if (is_late()) break;
  }
  return true;
}

double progress_of(Queue& queue, const Span& span) {
  Span all;
  narrow(queue, {}, all);
  if (span.is_empty() || all.is_empty()) return 1;
  return static_cast<double>(all.last - span.last) / static_cast<double>(all.last - all.first + 1);
}

}  // namespace kite::queue
