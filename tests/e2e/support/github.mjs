import { createRequire } from "node:module";
import { event, rawEvent } from "./events.mjs";

const webhooks = createRequire(import.meta.url)("@octokit/webhooks-examples");

/**
 * GitHub's real payloads as a relay would wrap them. `text` is the event as it is sent, around the indented `body`;
 * `line` is the same event without insignificant white space.
 */
export const githubSamples = webhooks.flatMap(({ name, examples }) =>
  examples.map((payload, index) => {
    const id = `${name}-${index}`;
    const body = JSON.stringify(payload, null, 2);
    const attributes = {
      source: payload.repository?.html_url ?? "https://github.com",
      type: `com.github.${name}`,
      time: "2024-05-06T07:08:09.000Z",
      datacontenttype: "application/json",
      kitesummary: `${name} by ${payload.sender?.login ?? "nobody"}`,
      kiteoriginalheaders: JSON.stringify({ "x-github-event": name, "x-github-delivery": id }),
    };
    const text = rawEvent(id, body, attributes);
    const line = JSON.stringify(event(id, { ...attributes, data: payload }));
    return { id, name, payload, attributes, body, text, line };
  }),
);
