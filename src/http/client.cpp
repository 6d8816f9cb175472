#include "http/client.hpp"

#include <curl/curl.h>

#include <array>
#include <map>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "http/curl_multi.hpp"

namespace kite {
namespace {

/// These can follow a connection too: libcurl makes a new one when a reused one turns out to be
/// dead.
bool is_failure_to_connect(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    // The only time-out that libcurl keeps here is the one for connecting.
    case CURLE_OPERATION_TIMEDOUT: return true;
    default: return false;
  }
}

/// The connections and handles that a loop's requests share.
class Pool : Pinned {
 public:
  explicit Pool(Loop& loop) : multi_(loop, finish) {
    // By default the pool shrinks with the number of transfers, and drops reusable connections.
    curl_multi_setopt(get(), CURLMOPT_MAXCONNECTS, kMaxIdleConnections);
  }

  CURLM* get() const { return multi_.get(); }

  /// A handle is used again only for the same URL, since a reset may leave credentials in it.
  CurlEasy take_handle(const std::string& url) {
    auto spare = spare_.extract(url);
    CurlEasy easy =
        spare ? std::move(spare.mapped()) : CurlEasy(curl_easy_init(), curl_easy_cleanup);
    if (!easy) throw Error("cannot start an HTTP request");
    return easy;
  }

  void give_back(std::string url, CurlEasy easy) {
    curl_multi_remove_handle(get(), easy.get());
    curl_easy_reset(easy.get());
    if (spare_.size() == kMaxSpareHandles) spare_.clear();
    spare_.emplace(std::move(url), std::move(easy));
  }

 private:
  static constexpr long kMaxIdleConnections = 256;
  static constexpr std::size_t kMaxSpareHandles = 64;

  static void finish(CURL* easy, CURLcode result);

  CurlMulti multi_;
  std::multimap<std::string, CurlEasy> spare_;
};

}  // namespace

class HttpCall::Transfer : Pinned {
 public:
  Transfer(Pool& pool, HttpRequest request, std::function<void(HttpAnswer)> done)
      : pool_(pool),
        request_(std::move(request)),
        done_(std::move(done)),
        easy_(pool.take_handle(request_.url.text)) {
    set(CURLOPT_PRIVATE, this);
    set(CURLOPT_URL, request_.url.text.c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    // Cancelling must not wait for a name look-up that hangs.
    set(CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(request_.connect_timeout.count()));
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_PREREQFUNCTION, on_connected);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_USERAGENT, "kite");
    const auto proxy = proxy_for(request_.url);
    set(CURLOPT_PROXY, proxy ? proxy->text.c_str() : "");
    if (proxy) set(CURLOPT_PROXYPORT, static_cast<long>(proxy->port));
    set(CURLOPT_NOPROXY, "");
    if (const auto roots = environment("SSL_CERT_FILE")) set(CURLOPT_CAINFO, roots->c_str());
    if (request_.body) {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
      set(CURLOPT_POSTFIELDS, request_.body->data());
    }
    if (!request_.method.empty()) set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    add_header("expect:");
    std::string line;
    for (const auto& [name, value] : request_.headers) {
      if (!is_header_name(name)) continue;
      const std::string safe = safe_header_value(value);
      add_header(line.assign(name).append(safe.empty() ? ";" : ": ").append(safe));
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
    if (curl_multi_add_handle(pool_.get(), easy_.get()) != CURLM_OK) {
      throw Error("cannot start an HTTP request");
    }
  }

  ~Transfer() { pool_.give_back(std::move(request_.url.text), std::move(easy_)); }

  /// Once it has come it stands, whatever becomes of the answer's body.
  int status() const {
    const auto code = static_cast<int>(info_of<long>(easy_, CURLINFO_RESPONSE_CODE));
    return code >= 200 ? code : 0;
  }

  void finish(CURLcode code) {
    answer_.status = status();
    if (answer_.status != 0) {
      if (!answer_.ok() || !answer_.body.empty()) collect_headers();
      if (const auto seconds = info_of<curl_off_t>(easy_, CURLINFO_RETRY_AFTER); seconds > 0) {
        answer_.retry_after = std::chrono::seconds(std::min<curl_off_t>(seconds, INT32_MAX));
      }
    } else {
      // libcurl's text for these holds the time taken, which would make each outage look new.
      answer_.error = code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT
                          ? "cannot connect to " + request_.url.authority()
                      : error_[0] != '\0' ? error_.data()
                                          : curl_easy_strerror(code);
      if (code == CURLE_PEER_FAILED_VERIFICATION) answer_.error += kCertificateHint;
      answer_.has_tls_fault =
          code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CONNECT_ERROR;
      const bool request_is_at_fault = code == CURLE_OUT_OF_MEMORY || code == CURLE_URL_MALFORMAT;
      answer_.unreachable =
          is_failure_to_connect(code) || (!has_connected_ && !request_is_at_fault);
    }
    std::exchange(done_, nullptr)(std::move(answer_));
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    set_option(easy_, option, value);
  }

  void collect_headers() {
    constexpr std::size_t kMaxBytes = 8 * kKiB;
    std::size_t bytes = 0;
    for (curl_header* one = nullptr;
         (one = curl_easy_nextheader(easy_.get(), CURLH_HEADER, -1, one)) != nullptr;) {
      const auto& [name, value] = answer_.headers.emplace_back(to_lower(one->name), one->value);
      bytes += name.size() + value.size();
      if (bytes > kMaxBytes) return answer_.headers.pop_back();
    }
  }

  void add_header(const std::string& line) {
    curl_slist* head = curl_slist_append(headers_.get(), line.c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(head);
  }

  /// The request is about to be sent. From libcurl 8.21 on, its times no longer show this.
  static int on_connected(void* self, char* /*peer*/, char* /*local*/, int /*peer_port*/,
                          int /*local_port*/) {
    static_cast<Transfer*>(self)->has_connected_ = true;
    return CURL_PREREQFUNC_OK;
  }

  static std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    std::string& body = transfer.answer_.body;
    body.append(bytes, std::min(count, transfer.request_.max_answer_bytes - body.size()));
    return count;
  }

  Pool& pool_;
  HttpRequest request_;
  std::function<void(HttpAnswer)> done_;
  HttpAnswer answer_;
  bool has_connected_ = false;
  std::array<char, CURL_ERROR_SIZE> error_{};
  CurlList headers_{nullptr, curl_slist_free_all};
  CurlEasy easy_;
};

void Pool::finish(CURL* easy, CURLcode result) {
  void* transfer = nullptr;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
  static_cast<HttpCall::Transfer*>(transfer)->finish(result);
}

HttpCall::HttpCall(Loop& loop, HttpRequest request, std::function<void(HttpAnswer)> done)
    : transfer_(
          std::make_unique<Transfer>(loop.service<Pool>(), std::move(request), std::move(done))) {}

HttpCall::~HttpCall() = default;

int HttpCall::status_so_far() const { return transfer_->status(); }

}  // namespace kite
