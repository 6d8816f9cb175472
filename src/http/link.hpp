#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "http/curl_multi.hpp"
#include "http/url.hpp"

namespace kite {

struct LinkRoute {
  Url url;
  std::optional<Url> proxy;

  const Url& first_hop() const { return proxy ? *proxy : url; }
};

/// A stream of bytes to a server, through a proxy's tunnel and TLS if the route has them.
class Link : Pinned {
 public:
  struct Listener {
    /// The first call says that the link is made. It may destroy the link.
    std::function<void(Readiness)> on_ready;
    /// The reason is empty if nothing took the connection. It must not destroy the link.
    std::function<void(const std::string& reason)> on_failed;
  };

  /// `address` is a numeric one of the route's first hop.
  Link(Loop& loop, LinkRoute route, const std::string& address, Listener listener);
  ~Link();

  /// Does nothing until the link is made.
  void want(Readiness wanted);
  /// Gives 0 if there is nothing for now, and nothing if the link has ended. TLS may hold bytes
  /// that do not make the link ready, so a reader must go on until it gets 0.
  std::optional<std::size_t> read(std::span<char> buffer);
  /// Gives the same as `read`. TLS needs the bytes that it did not take offered again, in place.
  std::optional<std::size_t> write(std::string_view bytes);

 private:
  void route_through_proxy(const Url& proxy, const std::string& address);
  void require_tls();
  void on_dialled(CURLcode result);
  std::string reason_for(CURLcode result) const;

  Loop& loop_;
  LinkRoute route_;
  Listener listener_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  CurlList connect_to_{nullptr, curl_slist_free_all};
  CurlList proxy_headers_{nullptr, curl_slist_free_all};
  /// Not shared with requests, because libcurl takes the link for an idle connection of its pool.
  CurlMulti multi_;
  CurlEasy easy_{curl_easy_init(), curl_easy_cleanup};
  std::optional<FdWatch> watch_;
};

}  // namespace kite
