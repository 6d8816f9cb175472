#include "io/unix_socket.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

/// Calls `bind` or `connect`. An address holds 107 bytes, so a longer path goes through a
/// descriptor of its folder.
Fd open_socket(const std::string& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  std::string name = path;
  Fd folder;
  if (name.size() >= sizeof address.sun_path) {
    folder = Fd(open(folder_of(path).c_str(), O_PATH | O_CLOEXEC));
    name = fmt::format("/proc/self/fd/{}/{}", folder.get(), path.substr(path.rfind('/') + 1));
  }
  if (name.size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return {};
  }
  name.copy(address.sun_path, name.size());
  Fd made(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (made && attach(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return made;
}

void remove_stale_socket(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) throw Error("{} exists and is not a socket", path);
  if (connect_unix(path) || errno == EAGAIN) {
    throw Error("{} is in use: another program is listening on it", path);
  }
  if (errno != ECONNREFUSED || unlink(path.c_str()) != 0) {
    throw Error("cannot replace the socket {}: {}", path, errno_text());
  }
}

gid_t group_id(const std::optional<std::string>& name) {
  if (!name) return static_cast<gid_t>(-1);
  if (const auto number = parse_unsigned(*name)) return static_cast<gid_t>(*number);
  const group* entry = getgrnam(name->c_str());
  if (entry == nullptr) throw Error("there is no group named \"{}\"", *name);
  return entry->gr_gid;
}

Fd listen_at(const std::string& path, const SocketAccess& access) {
  const gid_t group = group_id(access.group);
  remove_stale_socket(path);
  Fd listening = open_socket(path, bind);
  if (!listening) throw Error("cannot create the socket {}: {}", path, errno_text());
  // Nobody can connect before `listen`, so the default mode is never open to anyone.
  if (chmod(path.c_str(), access.mode) != 0 ||
      (access.group && chown(path.c_str(), static_cast<uid_t>(-1), group) != 0) ||
      listen(listening.get(), SOMAXCONN) != 0) {
    const std::string why = errno_text();
    unlink(path.c_str());
    throw Error("cannot set up the socket {}: {}", path, why);
  }
  return listening;
}

ino_t inode_of(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

UnixListener::UnixListener(Loop& loop, std::string path, const SocketAccess& access,
                           std::function<void(Fd)> on_connection)
    : path_(std::move(path)),
      acceptor_(loop, listen_at(path_, access), std::move(on_connection)),
      inode_(inode_of(path_)) {}

UnixListener::~UnixListener() {
  // Another program may have taken the path since.
  if (inode_of(path_) == inode_) unlink(path_.c_str());
}

Fd connect_unix(const std::string& path) { return open_socket(path, connect); }

}  // namespace kite
