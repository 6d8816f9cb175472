/* The plugin of the tests. support/plugin.mjs describes the files that it writes and obeys. */
#define _GNU_SOURCE
#include <inttypes.h>
#include <kite_sink.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef ABI_VERSION
#define ABI_VERSION KITE_SINK_ABI_VERSION
#endif
#ifndef SIZE
#define SIZE sizeof(kite_sink_plugin)
#endif
#ifndef DELIVER
#define DELIVER deliver
#endif

enum { POLL_MICROSECONDS = 5000 };

static _Atomic int calls_under_way;

static FILE* open_file(const char* prefix, const char* suffix, const char* mode) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.%s", prefix, suffix);
  return fopen(path, mode);
}

static int exists(const char* prefix, const char* suffix) {
  FILE* file = open_file(prefix, suffix, "re");
  if (file != NULL) fclose(file);
  return file != NULL;
}

static void append(const char* prefix, const char* suffix, const char* line) {
  FILE* file = open_file(prefix, suffix, "ae");
  if (file == NULL) abort();
  fprintf(file, "%s\n", line);
  fclose(file);
}

/* Records a call, and stays in it for as long as the file `hang` exists. */
static void enter(const char* prefix, const char* call, const char* hang) {
  if (gettid() == getpid()) abort();
  append(prefix, "calls", call);
  ++calls_under_way;
  while (exists(prefix, hang)) usleep(POLL_MICROSECONDS);
  --calls_under_way;
}

/* Unloading under a running call would crash a real plugin only now and then. */
__attribute__((destructor)) static void unload(void) {
  if (calls_under_way > 0) abort();
}

#ifdef HANG_AT_LOAD
__attribute__((constructor)) static void load(void) {
  for (;;) pause();
}
#endif

/* What the file holds is `VERDICT RETRY_AFTER_MS MESSAGE`. Without the file the answer is 0. */
static int answer(const char* prefix, const char* suffix, kite_sink_reply* reply) {
  FILE* file = open_file(prefix, suffix, "re");
  if (file == NULL) return 0;
  char text[2 * sizeof reply->message] = "";
  char* rest = text;
  if (fgets(text, sizeof text, file) == NULL) abort();
  fclose(file);
  const long verdict = strtol(rest, &rest, 10);
  reply->retry_after_ms = (uint32_t)strtoul(rest, &rest, 10);
  /* A long message is left without its zero byte, as a careless plugin would leave it. */
  memcpy(reply->message, rest, strnlen(rest, sizeof reply->message));
  return (int)verdict;
}

static int open_sink(const kite_sink_config* config, void** state, kite_sink_reply* reply) {
  const char* prefix = kite_sink_setting(config, "files", config->name);
  if (!KITE_SINK_HAS(kite_sink_config, config, values)) abort();
  append(prefix, "config", config->json);
  for (size_t i = 0; i < config->count; ++i) append(prefix, "config", config->values[i]);
  enter(prefix, "open", "hang-open");
  if (answer(prefix, "open-answer", reply) != 0) return 1;
  *state = strdup(prefix);
  return *state == NULL;
}

__attribute__((unused)) static int deliver(void* state, const kite_sink_event* event,
                                           kite_sink_reply* reply) {
  char call[512];
  snprintf(call, sizeof call, "deliver %s #%" PRId64 " attempt %" PRIu32 " %s %s %s", event->id,
           event->seq, event->attempt, event->importance, event->type, event->source);
  if (strlen(event->json) != event->json_length) abort();
  enter(state, call, "hang-deliver");
  const int verdict = answer(state, "answer", reply);
  if (verdict == KITE_SINK_DELIVERED) append(state, "events", event->json);
  return verdict;
}

static void close_sink(void* state) {
  enter(state, "close", "hang-close");
  free(state);
}

const kite_sink_plugin* kite_sink_entry(void) {
  static const kite_sink_plugin plugin = {SIZE, ABI_VERSION, open_sink, DELIVER, close_sink};
  return &plugin;
}
