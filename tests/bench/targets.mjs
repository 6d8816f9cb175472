// Targets that several measures share.

/** At full rate, and with a backlog. */
export const BUSY_MEMORY = { atMost: 48 };
