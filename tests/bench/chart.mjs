// Draws the rates of kite and its peers as an SVG. It has no background, and only colours of middling
// lightness, which read on light and dark pages alike.

import { whole } from "./report.mjs";

const WIDTH = 680;
const MARGIN = 12;
const BAR_LEFT = 110;
const LONGEST_BAR = 490;
const BAR_HEIGHT = 16;
const ROW_HEIGHT = 22;
const GROUP_GAP = 14;
const BASELINE = 13;
const TEXT_COLOUR = "#737b85";
const KITE_COLOUR = "#2f81f7";
const PEER_COLOUR = "#9198a1";
const TITLE = "Events a second. kite syncs each to disk; the others store nothing. Each group has its own scale.";

const text = (x, top, content, attributes = "") => `<text x="${x}" y="${top + BASELINE}"${attributes}>${content}</text>`;

function bar(top, { chart: { program }, value }, fastest) {
  const width = Math.max(1, Math.round((value / fastest) * LONGEST_BAR));
  const colour = program === "kite" ? KITE_COLOUR : PEER_COLOUR;
  return [
    text(BAR_LEFT - 8, top, program, ' text-anchor="end"'),
    `<rect x="${BAR_LEFT}" y="${top}" width="${width}" height="${BAR_HEIGHT}" rx="2" fill="${colour}"/>`,
    text(BAR_LEFT + width + 8, top, whole(value)),
  ];
}

/** One bar for each of the figures that has a `chart`. */
export function drawChart(figures) {
  const drawn = figures.filter(({ chart }) => chart);
  if (drawn.length === 0) throw new Error("there is nothing to draw without the measure socket, wss, http or webhooks");

  const elements = [];
  let top = MARGIN;
  for (const group of new Set(drawn.map(({ chart }) => chart.group))) {
    const bars = drawn.filter(({ chart }) => chart.group === group);
    const fastest = Math.max(...bars.map(({ value }) => value));
    elements.push(text(MARGIN, top, group, ' font-weight="bold"'));
    for (const figure of bars) elements.push(...bar((top += ROW_HEIGHT), figure, fastest));
    top += ROW_HEIGHT + GROUP_GAP;
  }
  elements.push(text(MARGIN, top, TITLE, ' font-size="12"'));

  const height = top + BAR_HEIGHT + MARGIN;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"
  role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="${TEXT_COLOUR}">
<title>${TITLE}</title>
${elements.join("\n")}
</svg>
`;
}
