/* A kite sink that sends each event to the local syslog daemon or journal, as one datagram.
 *
 *   cc -shared -fPIC $(pkg-config --cflags kite-sink-sdk) syslog.c -o libkite-syslog.so
 *
 * Its `config` takes "socket" (/dev/log), "tag" (kite) and "facility" (user, daemon, or local0 to
 * local7). It does not call syslog(3), which never says whether a message arrived. */
#define _GNU_SOURCE
#include <errno.h>
#include <kite_sink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

enum { MAX_TAG_BYTES = 32, SEND_TIMEOUT_SECONDS = 2 };

struct sink {
  int socket;
  struct sockaddr_un address;
  int facility;
  char tag[MAX_TAG_BYTES + 1];
};

static int refuse(kite_sink_reply* reply, const char* why, const char* detail) {
  snprintf(reply->message, sizeof reply->message, "%s: %s", why, detail);
  return 1;
}

static int facility_named(const char* name) {
  if (strcmp(name, "user") == 0) return LOG_USER;
  if (strcmp(name, "daemon") == 0) return LOG_DAEMON;
  if (strlen(name) == 6 && strncmp(name, "local", 5) == 0 && name[5] >= '0' && name[5] <= '7') {
    return LOG_LOCAL0 + (name[5] - '0') * (LOG_LOCAL1 - LOG_LOCAL0);
  }
  return -1;
}

static int severity_of(const char* importance) {
  if (strcmp(importance, "critical") == 0) return LOG_CRIT;
  if (strcmp(importance, "high") == 0) return LOG_WARNING;
  return strcmp(importance, "low") == 0 ? LOG_INFO : LOG_NOTICE;
}

static int configure(struct sink* sink, const kite_sink_config* config, kite_sink_reply* reply) {
  for (size_t i = 0; i < config->count; ++i) {
    const char* key = config->keys[i];
    if (strcmp(key, "socket") != 0 && strcmp(key, "tag") != 0 && strcmp(key, "facility") != 0) {
      return refuse(reply, "a key is not socket, tag or facility", key);
    }
  }
  const char* path = kite_sink_setting(config, "socket", "/dev/log");
  if (path[0] == '\0' || strlen(path) >= sizeof sink->address.sun_path) {
    return refuse(reply, "the socket's path is empty or too long", path);
  }
  sink->address.sun_family = AF_UNIX;
  memcpy(sink->address.sun_path, path, strlen(path) + 1);

  const char* tag = kite_sink_setting(config, "tag", "kite");
  if (tag[0] == '\0' || strlen(tag) > MAX_TAG_BYTES || strpbrk(tag, " :[\t\r\n") != NULL) {
    return refuse(reply, "the tag is not one word of up to 32 bytes", tag);
  }
  memcpy(sink->tag, tag, strlen(tag) + 1);

  const char* facility = kite_sink_setting(config, "facility", "user");
  sink->facility = facility_named(facility);
  if (sink->facility >= 0) return 0;
  return refuse(reply, "the facility is not user, daemon, or local0 to local7", facility);
}

static int open_sink(const kite_sink_config* config, void** state, kite_sink_reply* reply) {
  struct sink sink = {0};
  if (configure(&sink, config, reply) != 0) return 1;

  /* It is never connected, so a daemon that starts late or restarts needs no handling. */
  sink.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (sink.socket < 0) return refuse(reply, "cannot make a socket", strerror(errno));
  const struct timeval patience = {.tv_sec = SEND_TIMEOUT_SECONDS};
  struct sink* kept = NULL;
  if (setsockopt(sink.socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
      (kept = malloc(sizeof sink)) == NULL) {
    refuse(reply, "cannot set up a socket", strerror(errno));
    close(sink.socket);
    return 1;
  }
  *kept = sink;
  *state = kept;
  return 0;
}

static int deliver(void* state, const kite_sink_event* event, kite_sink_reply* reply) {
  struct sink* sink = state;
  char head[MAX_TAG_BYTES + 32];
  snprintf(head, sizeof head, "<%d>%s[%d]: ", sink->facility | severity_of(event->importance),
           sink->tag, (int)getpid());
  struct iovec parts[] = {{head, strlen(head)}, {(void*)event->json, event->json_length}};
  const struct msghdr message = {.msg_name = &sink->address,
                                 .msg_namelen = sizeof sink->address,
                                 .msg_iov = parts,
                                 .msg_iovlen = 2};
  if (sendmsg(sink->socket, &message, 0) >= 0) return KITE_SINK_DELIVERED;

  const int error = errno;
  snprintf(reply->message, sizeof reply->message, "cannot send to %s: %s", sink->address.sun_path,
           strerror(error));
  /* Only its size can be the event's own fault. */
  return error == EMSGSIZE ? KITE_SINK_REJECTED : KITE_SINK_UNAVAILABLE;
}

static void close_sink(void* state) {
  struct sink* sink = state;
  close(sink->socket);
  free(sink);
}

const kite_sink_plugin* kite_sink_entry(void) {
  static const kite_sink_plugin plugin = {.size = sizeof plugin,
                                          .abi_version = KITE_SINK_ABI_VERSION,
                                          .open = open_sink,
                                          .deliver = deliver,
                                          .close = close_sink};
  return &plugin;
}
