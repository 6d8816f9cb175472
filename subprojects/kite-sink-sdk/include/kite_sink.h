/* The interface between kite and a sink plugin: a shared library that exports kite_sink_entry.
 *
 * kite makes all the calls for one sink on one thread, one at a time, and they may block. Two sinks
 * can use the same library at once, so keep state behind the pointer that `open` gives back.
 * All that kite passes is valid during that call only. Strings end with a zero byte.
 * No exception or panic may leave a call.
 *
 * Within one ABI version a struct only grows, at its end, and `size` says how much of it the side
 * that made it knows. Test with KITE_SINK_HAS before using a member that was added later. */
#ifndef KITE_SINK_H
#define KITE_SINK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when released plugins would break. kite refuses any other. */
#define KITE_SINK_ABI_VERSION 1

#define KITE_SINK_HAS(type, pointer, member) \
  ((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))

/* What `deliver` returns. Any other value counts as KITE_SINK_FAILED. */
enum {
  /* The other side has it for good. */
  KITE_SINK_DELIVERED = 0,
  /* Nobody is there. The event waits, however long, and no attempt is used up. */
  KITE_SINK_UNAVAILABLE = 1,
  /* It may work next time. After the last attempt it is a dead letter. */
  KITE_SINK_FAILED = 2,
  /* It can never work: a dead letter at once. */
  KITE_SINK_REJECTED = 3,
  /* The other side chose to do nothing. It is recorded as filtered. */
  KITE_SINK_SKIPPED = 4
};

typedef struct kite_sink_config {
  size_t size;
  /* The sink's name in the manifest. */
  const char* name;
  /* Its `config` object. */
  const char* json;
  /* The members of that object that are not null, for a plugin without a JSON parser. A string is
   * decoded, and any other value is JSON text. */
  size_t count;
  const char* const* keys;
  const char* const* values;
} kite_sink_config;

typedef struct kite_sink_event {
  size_t size;
  /* The CloudEvent, or its envelope if the manifest asks for one, on one line without a newline. */
  const char* json;
  size_t json_length;
  /* The queue's number for the event. It is the same at every attempt. */
  int64_t seq;
  /* Counts from 1. */
  uint32_t attempt;
  /* The event's attributes, decoded. One that holds \u0000 seems to end there. */
  const char* id;
  const char* source;
  const char* type;
  /* "low", "normal", "high" or "critical". */
  const char* importance;
} kite_sink_event;

/* kite zeroes all but `size`, and the plugin fills in what it has to say. */
typedef struct kite_sink_reply {
  size_t size;
  /* Why. It goes to the log and the queue, so it must hold no secret. */
  char message[512];
  /* With KITE_SINK_UNAVAILABLE: how long kite should wait. 0 leaves that to kite. */
  uint32_t retry_after_ms;
} kite_sink_reply;

typedef struct kite_sink_plugin {
  /* sizeof(kite_sink_plugin) */
  size_t size;
  /* KITE_SINK_ABI_VERSION. These two members keep their places in every version. */
  uint32_t abi_version;
  /* Returns 0, or anything else to end kite with the reply's message. Fail for a wrong setting, not
   * for a target that is down: `deliver` reports that. May be NULL. */
  int (*open)(const kite_sink_config* config, void** state, kite_sink_reply* reply);
  /* Returns a verdict. The same event can come more than once. */
  int (*deliver)(void* state, const kite_sink_event* event, kite_sink_reply* reply);
  /* Called at a clean stop, and when a reload changes or removes the sink, if `open` succeeded and
   * no call is stuck. `open` may follow in the same process. May be NULL. */
  void (*close)(void* state);
} kite_sink_plugin;

/* The one symbol that a plugin defines. What it returns must last as long as the process. */
__attribute__((visibility("default"))) const kite_sink_plugin* kite_sink_entry(void);

/* The value of one key of `config`, or `fallback`. */
static inline const char* kite_sink_setting(const kite_sink_config* config, const char* key,
                                            const char* fallback) {
  for (size_t i = 0; i < config->count; ++i) {
    if (strcmp(config->keys[i], key) == 0) return config->values[i];
  }
  return fallback;
}

#ifdef __cplusplus
}
#endif

#endif
