// What stands out in the selection.

import { use } from "./data.js";
import { html } from "./dom.js";
import { percent } from "./format.js";
import { selection } from "./selection.js";
import * as ui from "./widgets.js";

/** @param {import("./api.js").Finding} finding */
function item({ text, next_step: next, estimate, cost_share: cost, source, command, place }) {
  const label = place?.function && { name: place.function, module: place.module };
  return html(
    "li",
    {},
    html("p", {}, text),
    html(
      "p",
      {},
      html("strong", {}, `Cost: ${estimate ? "an estimated " : ""}${percent(cost)} of the time`),
    ),
    (label || source) &&
      html(
        "p",
        {},
        "Where: ",
        label && ui.functionLink(label, text),
        label && source && ", ",
        source && ui.name(source),
      ),
    html("p", { class: "muted" }, `Next: ${next.slice(0, -command.length)}`),
    html(
      "pre",
      { tabindex: "0", "aria-label": "Command", "data-key": `command ${command}` },
      command,
    ),
  );
}

export function findingsView() {
  /** @type {import("./data.js").Slot<{findings: import("./api.js").Finding[]}>} */
  const slot = use("findings", "findings", selection());
  const card = ui.replyCard("findings", "Findings", [], slot, ({ findings }) => [
    findings.length > 0
      ? html("ul", { class: "findings" }, ...findings.map(item))
      : ui.empty("Nothing stands out in this selection."),
  ]);
  return [card];
}
