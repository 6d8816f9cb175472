const MIB = 2 ** 20;

const peak = (values) => Math.max(...values);
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/** `level` sums up a span of samples. The last span may exceed the one before by `share` of it, plus `slack`. */
export const MEASURES = {
  rss: { title: "peak RSS, MiB", unit: MIB, level: peak, share: 0.05, slack: MIB },
  descriptors: { title: "median descriptors", unit: 1, level: median, share: 0, slack: 2 },
  wal: { title: "median WAL, MiB", unit: MIB, level: median, share: 0.1, slack: MIB },
  queue: { title: "peak queue, MiB", unit: MIB, level: peak, share: 0.1, slack: MIB },
};

/** Cuts the samples into thirds, of which the first is the warm-up. */
export function judgeGrowth(samples, { level, share, slack }) {
  const edge = (third) => Math.round((samples.length * third) / 3);
  const levels = [0, 1, 2].map((third) => level(samples.slice(edge(third), edge(third + 1))));
  const limit = levels[1] * (1 + share) + slack;
  return { levels, limit, grows: !(levels[2] <= limit) };
}
