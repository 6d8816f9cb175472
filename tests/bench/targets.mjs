// Targets that several measures share.

/** At full rate, with default settings and a sink that keeps up. */
export const FULL_RATE_MEMORY = { atMost: 40 };
/** With a backlog, held events or a command's output. */
export const BUSY_MEMORY = { atMost: 48 };
