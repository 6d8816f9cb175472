#include "http/link.hpp"

#include <openssl/ssl.h>

#include <memory>
#include <new>
#include <utility>

#include "base/crypto.hpp"
#include "base/environment.hpp"
#include "io/address.hpp"

namespace kite {
namespace {

/// Read once, because parsing the system's roots for each link would hold up the loop.
class TrustedRoots : Pinned {
 public:
  explicit TrustedRoots(Loop& /*loop*/) {
    if (!store_) throw Error("cannot start TLS");
    if (const auto file = environment("SSL_CERT_FILE")) {
      if (X509_STORE_load_file(store_.get(), file->c_str()) != 1) {
        throw UsageError("SSL_CERT_FILE: cannot read certificates from {}", *file);
      }
    } else {
      X509_STORE_set_default_paths(store_.get());
    }
  }

  static CURLcode install(CURL* /*easy*/, void* context, void* self) {
    SSL_CTX_set1_cert_store(static_cast<SSL_CTX*>(context),
                            static_cast<TrustedRoots*>(self)->store_.get());
    return CURLE_OK;
  }

 private:
  std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store_{X509_STORE_new(), X509_STORE_free};
};

CurlList list_of(const std::string& entry) {
  CurlList list(curl_slist_append(nullptr, entry.c_str()), curl_slist_free_all);
  if (!list) throw std::bad_alloc();
  return list;
}

}  // namespace

Link::Link(Loop& loop, LinkRoute route, const std::string& address, Listener listener)
    : loop_(loop),
      route_(std::move(route)),
      listener_(std::move(listener)),
      multi_(loop, [this](CURL* /*easy*/, CURLcode result) { on_dialled(result); }) {
  if (!easy_) throw Error("cannot start libcurl");
  const Url& url = route_.url;
  const std::string origin =
      (url.secure() ? "https://" : "http://") + join_host_port(url.host, url.port);
  set_option(easy_, CURLOPT_URL, origin.c_str());
  set_option(easy_, CURLOPT_CONNECT_ONLY, 1L);
  set_option(easy_, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set_option(easy_, CURLOPT_NOSIGNAL, 1L);
  set_option(easy_, CURLOPT_ERRORBUFFER, error_.data());
  if (route_.proxy) {
    route_through_proxy(*route_.proxy, address);
  } else {
    set_option(easy_, CURLOPT_PROXY, "");
    connect_to_ = list_of("::" + join_host_port(address, url.port));
    set_option(easy_, CURLOPT_CONNECT_TO, connect_to_.get());
  }
  if (url.secure()) require_tls();
  if (curl_multi_add_handle(multi_.get(), easy_.get()) != CURLM_OK) {
    throw Error("cannot start libcurl");
  }
}

Link::~Link() {
  watch_.reset();
  curl_multi_remove_handle(multi_.get(), easy_.get());
}

void Link::route_through_proxy(const Url& proxy, const std::string& address) {
  set_option(easy_, CURLOPT_PROXY, ("http://" + join_host_port(address, proxy.port)).c_str());
  set_option(easy_, CURLOPT_NOPROXY, "");
  set_option(easy_, CURLOPT_HTTPPROXYTUNNEL, 1L);
  set_option(easy_, CURLOPT_USERAGENT, "kite");
  if (proxy.credentials.empty()) return;
  // As a header, because libcurl would percent-decode the password a second time.
  proxy_headers_ = list_of("Proxy-Authorization: Basic " + to_base64(proxy.credentials));
  set_option(easy_, CURLOPT_PROXYHEADER, proxy_headers_.get());
}

void Link::require_tls() {
  set_option(easy_, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  set_option<const char*>(easy_, CURLOPT_CAINFO, nullptr);
  set_option<const char*>(easy_, CURLOPT_CAPATH, nullptr);
  set_option(easy_, CURLOPT_SSL_CTX_FUNCTION, TrustedRoots::install);
  set_option(easy_, CURLOPT_SSL_CTX_DATA, &loop_.service<TrustedRoots>());
}

void Link::on_dialled(CURLcode result) {
  if (result != CURLE_OK) return listener_.on_failed(reason_for(result));
  const auto socket = info_of<curl_socket_t>(easy_, CURLINFO_ACTIVESOCKET);
  if (socket == CURL_SOCKET_BAD) return listener_.on_failed({});
  watch_.emplace(loop_, socket, listener_.on_ready).want({.writable = true});
}

std::string Link::reason_for(CURLcode result) const {
  const auto tunnel_status = info_of<long>(easy_, CURLINFO_HTTP_CONNECTCODE);
  // Newer versions of libcurl give a proxy's refusal the same code as no connection.
  if (tunnel_status == 0 && (result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT))
    return {};
  if (route_.proxy && tunnel_status / 100 != 2) {
    return fmt::format("the proxy {} refused the tunnel", route_.proxy->authority());
  }
  const char* detail = error_[0] != '\0' ? error_.data() : curl_easy_strerror(result);
  if (result != CURLE_PEER_FAILED_VERIFICATION) {
    return fmt::format("the handshake failed ({})", detail);
  }
  // OpenSSL checks the chain. libcurl checks the host's name, which has no such code.
  if (const auto code = info_of<long>(easy_, CURLINFO_SSL_VERIFYRESULT);
      code > X509_V_ERR_UNSPECIFIED) {
    detail = X509_verify_cert_error_string(code);
  }
  return fmt::format("the server's certificate was refused: {}{}", detail, kCertificateHint);
}

void Link::want(Readiness wanted) {
  if (watch_) watch_->want(wanted);
}

std::optional<std::size_t> Link::read(std::span<char> buffer) {
  std::size_t count = 0;
  const CURLcode result = curl_easy_recv(easy_.get(), buffer.data(), buffer.size(), &count);
  if (result == CURLE_AGAIN) return 0;
  return result == CURLE_OK && count > 0 ? std::optional(count) : std::nullopt;
}

std::optional<std::size_t> Link::write(std::string_view bytes) {
  std::size_t count = 0;
  const CURLcode result = curl_easy_send(easy_.get(), bytes.data(), bytes.size(), &count);
  if (result == CURLE_AGAIN) return 0;
  return result == CURLE_OK ? std::optional(count) : std::nullopt;
}

}  // namespace kite
