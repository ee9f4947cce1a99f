// What changed from the base to the selection, as /v1/diff finds it.

import { use } from "./data.js";
import { html } from "./dom.js";
import {
  DASH,
  allSamples,
  counted,
  duration,
  functionKey,
  isKnown,
  percent,
  points,
} from "./format.js";
import { flameBody, frameLimit, functionColumn, treeOf } from "./profile.js";
import { baseSelection, selection } from "./selection.js";
import { setting } from "./state.js";
import { describeRange } from "./summary.js";
import { chosenOrder, more, table } from "./table.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Diff} Diff */

const ID = "changes";

/** @param {number | null} after @param {number | null} before @param {boolean} changed */
function change(after, before, changed) {
  if (!changed) return ui.muted(points(after, before));
  const style = (after ?? 0) > (before ?? 0) ? "more" : "less";
  return html("strong", { class: style }, `${points(after, before)}*`);
}

/** @param {string} [sort] @returns {import("./table.js").Column<import("./api.js").Change>[]} */
function changeColumns(sort) {
  return [
    { title: "Before", cell: (row) => percent(row.base_share) },
    { title: "After", cell: (row) => percent(row.share) },
    {
      title: "Change",
      sort,
      help: "In points. A * marks more than the noise",
      cell: (row) => change(row.share, row.base_share, row.changed),
    },
    {
      title: "Noise",
      help: "By how many points two runs may differ anyway",
      cell: ({ noise }) => ui.muted(isKnown(noise) ? (100 * noise).toFixed(1) : DASH),
    },
  ];
}

/** @param {Diff} diff */
function verdict(diff) {
  /** @param {string} label @param {import("./api.js").Totals} side */
  const describe = (label, side) =>
    html(
      "p",
      { class: "muted" },
      `${label}: ${describeRange(side)}: ${counted(allSamples(side), "sample")}, ${duration(side.cpu_ns)} of CPU time`,
    );
  return [
    html(
      "p",
      {},
      html("strong", {}, diff.message),
      diff.verdict === "changed" && " They have a *.",
    ),
    html("div", {}, describe("Before", diff.base), describe("After", diff)),
    ...diff.base.partial.map(({ reason, message }) =>
      ui.gapNote({ reason, message: `In the base: ${message}` }),
    ),
  ];
}

/** @param {Diff} diff @param {import("./table.js").Order} order @param {boolean} isOutdated */
function functionsTable(diff, order, isOutdated) {
  /** @type {import("./table.js").Column<import("./api.js").FunctionChange>[]} */
  const columns = [
    functionColumn(ID),
    ...changeColumns("change"),
    {
      title: "Total",
      sort: "total_change",
      help: "The change with all that it calls",
      cell: (row) => change(row.total_share, row.base_total_share, row.total_changed),
    },
  ];
  const ifEmpty = ui.empty("No function matches.");
  return [
    table(ID, columns, diff.functions, {
      order,
      key: functionKey,
      rowStyle: (row) => ui.isChosen(row) && "chosen",
      ifEmpty,
      isOutdated,
    }),
    more(ID, diff.functions.length, diff.matched),
  ];
}

/** @param {Diff} diff */
function callsTable({ calls }) {
  /** @param {import("./api.js").CallChange} call */
  const key = (call) =>
    JSON.stringify([call.caller, call.caller_module, call.callee, call.callee_module]);
  /** @type {import("./table.js").Column<import("./api.js").CallChange>[]} */
  const columns = [
    {
      title: "Caller",
      style: "long",
      cell: (call) =>
        ui.functionLink({ name: call.caller, module: call.caller_module }, `caller ${key(call)}`),
    },
    {
      title: "Callee",
      style: "long",
      cell: (call) =>
        ui.functionLink({ name: call.callee, module: call.callee_module }, `callee ${key(call)}`),
    },
    ...changeColumns(),
  ];
  return table("call-changes", columns, calls, {
    key,
    ifEmpty: ui.empty("No stack shows a call."),
  });
}

/** @param {Diff} diff */
function mixTable({ mix }) {
  /** @type {import("./table.js").Column<Diff["mix"][0]>[]} */
  const columns = [
    { title: "Branches", style: "long", cell: (row) => row.name },
    ...changeColumns(),
  ];
  return table("mix-changes", columns, mix, { ifEmpty: ui.empty("One side has no branches.") });
}

export function compareView() {
  const order = chosenOrder(ID, ["change", "total_change", "name"], 15);
  const parameters = {
    ...selection(),
    ...baseSelection(),
    ...order,
    search: setting("find"),
    nodes: frameLimit(),
  };
  /** @type {import("./data.js").Slot<Diff>} */
  const slot = use("diff", "v1/diff", parameters);
  const { reply: diff, isOutdated } = slot;
  const head = ui.replyCard("verdict", "Comparison", [], slot, verdict);
  if (!diff?.tree || allSamples(diff) === 0 || allSamples(diff.base) === 0) return [head];

  const graph = flameBody(treeOf(diff.tree, diff, diff.base));
  const attributes = { "aria-busy": isOutdated };
  return [
    head,
    html(
      "div",
      { id: "comparison", class: "beside wide", ...attributes },
      ui.card("flame", "Flame graph of both", [ui.searchBox("find", "Search functions")], ...graph),
      ui.card(ID, "Functions", [], ...functionsTable(diff, order, isOutdated)),
    ),
    html(
      "div",
      { id: "more-changes", class: "pair", ...attributes },
      ui.card("call-changes", "Calls", [], callsTable(diff)),
      ui.card("mix-changes", "Branch mix", [], mixTable(diff)),
    ),
  ];
}
