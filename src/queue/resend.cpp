#include "queue/resend.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "event/body.hpp"
#include "event/identity.hpp"
#include "json/build.hpp"
#include "json/check.hpp"
#include "queue/appender.hpp"
#include "queue/events.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

constexpr std::array<std::string_view, 5> kAboutTheBody{"data", "data_base64", "datacontenttype",
                                                        "kiterawbody", "kiteoriginalheaders"};

/// The members that stand for `data`, each after a comma. The data keeps its bytes.
std::string members_for(const Event& original, const std::string& data) {
  std::string type = body_of(original).content_type;
  const bool is_json = !json::check(data) &&
                       (is_json_media_type(type) || json::View(data).kind() >= json::Kind::array);
  if (!is_json && is_json_media_type(type))
    throw InvalidEvent("its data is JSON, and the new data is not");
  if (is_json && !is_json_media_type(type)) type = "application/json";

  json::Object headers;
  for (const auto& [name, value] : original_headers(original)) {
    if (!is_signature_header(name) && name != "content-length")
      headers.add(name, name == "content-type" ? type : value);
  }
  std::string members = R"(,"datacontenttype":)" + json::quote(type);
  if (headers.text() != "{}") members += R"(,"kiteoriginalheaders":)" + json::quote(headers.text());
  return members + R"(,"data":)" + (is_json ? data : json::quote(data));
}

std::string copy_of(const Event& original, const std::optional<std::string>& data) {
  std::string text =
      fmt::format(R"({{"id":"{}","kiteresendof":{})", random_uuid(), json::quote(original.id()));
  for (const auto& [key, value] : json::View(original.bytes()).members()) {
    if (!key.equals("id") && !key.equals(kIdScope) && !key.equals("kiteresendof") &&
        !(data && is_one_of(key.text(), kAboutTheBody)))
      text += fmt::format(",{}:{}", key.raw(), value.raw());
  }
  return text + (data ? members_for(original, *data) : "") + "}";
}

}  // namespace

Seq resend(Queue& queue, Seq seq, const std::optional<std::string>& data, Instant now) {
  const Record original = read_record(queue, seq);
  if (!original.event || !is_valid_event(original.event->bytes()))
    throw InvalidEvent("there is no such event, or it is damaged or invalid");
  const EventPtr event = adopt_event(copy_of(*original.event, data));
  Appender appender(queue);
  const Record record{.seq = appender.next_seq(),
                      .event = event,
                      .received_at = now,
                      .origin = original.origin,
                      .arrived_at = queue.steady_now()};
  Facts facts(*event);
  appender.add_pending(record, Appender::Entry(facts));
  appender.flush();
  queue.run("INSERT INTO results VALUES(?, ?)", record.seq, seq);
  add_history(queue, record.seq, now,
              fmt::format("resent from #{}{}", seq, data ? ", with other data" : ""));
  return record.seq;
}

}  // namespace kite::queue
