// What stands out in the selection.

import { use } from "./data.js";
import { html } from "./dom.js";
import { isKnown, percent } from "./format.js";
import { selection } from "./selection.js";
import * as ui from "./widgets.js";

/** @param {import("./api.js").Finding} finding */
function item({ text, next_step: next, estimate, cost_share: cost, source }) {
  const facts = [
    isKnown(cost) && `Cost: ${estimate ? "an estimated " : ""}${percent(cost)} of the time`,
    source && `Where: ${source}`,
  ];
  const line = facts.filter(Boolean).join(" · ");
  return html(
    "li",
    {},
    html("p", {}, text),
    line && html("p", {}, html("strong", {}, line)),
    html("p", { class: "muted" }, `Next: ${next}`),
  );
}

export function findingsView() {
  /** @type {import("./data.js").Slot<{findings: import("./api.js").Finding[]}>} */
  const slot = use("findings", "v1/findings", selection());
  const card = ui.replyCard("findings", "Findings", [], slot, ({ findings }) => [
    findings.length > 0
      ? html("ul", { class: "findings" }, ...findings.map(item))
      : ui.empty("Nothing stands out in this selection."),
  ]);
  return [card];
}
