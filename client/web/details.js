// The chosen function: its callers, its callees, its code and its branches.

import { edgeCards } from "./branches.js";
import { codeCard } from "./code.js";
import { html } from "./dom.js";
import { count, duration, functionKey, functionName, percent } from "./format.js";
import { framesNote, functionColumn, treeOf, useStacks } from "./profile.js";
import { chooseFunction } from "./selection.js";
import { link } from "./state.js";
import { chosenOrder, more, share, table } from "./table.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Label & {samples: number}} Neighbour */

/** @param {import("./flame_tree.js").FlameTree} tree That starts at the function. */
function addUp(tree) {
  const { columns, functions, end } = tree;
  /** @type {Map<number, Neighbour>} */
  const neighbours = new Map();
  let total = 0;
  for (let root = 1; root < tree.length; root = end[root]) {
    total += columns.total_samples[root - 1];
    for (let node = root + 1; node < end[root]; node = end[node]) {
      const index = columns.function[node - 1];
      const samples = (neighbours.get(index)?.samples ?? 0) + columns.total_samples[node - 1];
      neighbours.set(index, { ...functions[index], samples });
    }
  }
  return { total, rows: [...neighbours.values()].sort((a, b) => b.samples - a.samples) };
}

/** @param {"callers" | "callees"} id @param {string} title @param {string} none */
function neighboursCard(id, title, none) {
  const slot = useStacks(id);
  const { limit } = chosenOrder(id, [""], 20);
  return ui.replyCard(
    id,
    title,
    [],
    { ...slot, reply: slot.reply && { ...slot.reply, hint: null } },
    (reply) => {
      const tree = treeOf(slot.reply ?? reply, reply);
      const { total, rows } = addUp(tree);
      /** @type {import("./table.js").Column<Neighbour>[]} */
      const columns = [
        functionColumn(id),
        {
          title: "Share",
          help: "Of the chosen function's total",
          cell: (row) => share(row.samples, total),
        },
        { title: "Samples", cell: (row) => count(row.samples) },
      ];
      const options = { key: functionKey, ifEmpty: ui.empty(none), isOutdated: slot.isOutdated };
      return [
        table(id, columns, rows.slice(0, limit), options),
        more(id, Math.min(limit, rows.length), rows.length),
        framesNote(tree),
      ];
    },
  );
}

function figures() {
  const { reply } = useStacks("callees");
  if (!reply) return "";
  const tree = treeOf(reply, reply);
  const { total } = addUp(tree);
  const time =
    tree.cpuNs === null ? "" : `, about ${duration((tree.cpuNs * total) / tree.samples)}`;
  return `${percent(total, tree.samples)} of the samples with all that it calls${time}`;
}

/** @param {import("./api.js").Label} label */
export function detailsView(label) {
  const heading = html(
    "div",
    { class: "bar" },
    html("h2", { id: "details-title", tabindex: -1 }, ui.name(functionName(label))),
    link(chooseFunction(null), { class: "button" }, "Close"),
  );
  return html(
    "section",
    { id: "details", tabindex: -1, "aria-labelledby": "details-title" },
    heading,
    html("p", { class: "muted" }, ui.name([label.module, figures()].filter(Boolean).join(" · "))),
    html(
      "div",
      { class: "pair" },
      neighboursCard("callers", "Called by", "No stack shows a caller."),
      neighboursCard("callees", "Calls", "No sample was in anything that it calls."),
    ),
    codeCard(label),
    edgeCards(label),
  );
}
