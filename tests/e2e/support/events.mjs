// Builders give objects. Where the exact bytes matter an event is a string, and the harness takes either.

export function event(id, attributes = {}) {
  return { specversion: "1.0", id, source: "https://example.test/app", type: "com.example.ping", ...attributes };
}

export function githubEvent(id, name, data = {}, attributes = {}) {
  return event(id, { source: "https://github.com/octo/repo", type: `com.github.${name}`, data, ...attributes });
}

/** An event whose `data` is exactly the given JSON text. */
export function rawEvent(id, dataText, attributes = {}) {
  return `${JSON.stringify(event(id, attributes)).slice(0, -1)},"data":${dataText}}`;
}

/** Events e1, e2 and so on. */
export function series(count, attributes = () => ({})) {
  return Array.from({ length: count }, (_, index) => event(`e${index + 1}`, attributes(index + 1)));
}

export function padding(bytes) {
  return { data: { padding: "x".repeat(bytes) } };
}

export function textOf(event) {
  return typeof event === "string" ? event : JSON.stringify(event);
}

export function idsOf(events) {
  return events.map((event) => (typeof event === "string" ? JSON.parse(event) : event).id);
}

/** First arrivals, in order: what counts where at-least-once delivery allows repeats. */
export function withoutRepeats(items) {
  return [...new Set(items)];
}
