// The first view: the flame graph, beside the table of functions.

import { use } from "./data.js";
import { html, mount } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { FlameTree } from "./flame_tree.js";
import { allSamples, count, duration, functionKey, isKnown } from "./format.js";
import { missColumns } from "./mix.js";
import { chooseFunction, chosenFunction, functionParameters, selection } from "./selection.js";
import { amend, choice, link, setting } from "./state.js";
import { othersNote } from "./summary.js";
import { chosenOrder, more, share, table } from "./table.js";
import * as ui from "./widgets.js";

// More frames than a screen has room for. The others are fetched when the user zooms or searches.
const FRAMES_AT_FIRST = 20000;
const FRAMES_MAX = 1000000;

/** @type {[string | null, string][]} */
const DIRECTIONS = [
  [null, "All"],
  ["callers", "Its callers"],
  ["callees", "Its callees"],
];

export const graph = new FlameGraph({
  linkTo: (label) =>
    link(chooseFunction(label), { "data-key": "flame's link" }, "Callers, source and branches"),
  wantAll: () => setting("frames") === null && amend({ frames: "all" }),
});

/** @type {WeakMap<object, FlameTree>} */
const trees = new WeakMap();

export function frameLimit() {
  return setting("frames") === null && !setting("find") ? FRAMES_AT_FIRST : FRAMES_MAX;
}

/**
 * @param {import("./api.js").Tree} reply @param {import("./api.js").Samples} totals
 * @param {import("./api.js").Samples} [baseTotals]
 */
export function treeOf(reply, totals, baseTotals) {
  const tree = trees.get(reply) ?? new FlameTree(reply, totals, baseTotals);
  trees.set(reply, tree);
  return tree;
}

/** @param {FlameTree} tree */
export function framesNote({ truncated, length, matched }) {
  const offer = frameLimit() < FRAMES_MAX && link({ frames: "all" }, {}, "Load all");
  return (
    truncated &&
    html(
      "p",
      { class: "muted" },
      `The heaviest ${count(length - 1)} of ${count(matched)} frames. `,
      offer,
    )
  );
}

/** @param {FlameTree} tree */
export function flameBody(tree) {
  const chosen = chosenFunction();
  graph.show(tree);
  if (chosen && !setting("find")) graph.mark(functionKey(chosen), ui.isChosen);
  else graph.search(setting("find") ?? "");
  return [html("div", { id: "graph" }, mount(graph.element)), framesNote(tree)];
}

/**
 * @param {string | null} direction "callers" or "callees" of the chosen function, or null for all.
 * @returns {import("./data.js").Slot<import("./api.js").Stacks>}
 */
export function useStacks(direction) {
  const chosen = chosenFunction();
  const parameters = { ...selection(), compact: "true", limit: frameLimit() };
  if (!direction || !chosen) return use("stacks", "v1/stacks", parameters);
  const around = { ...parameters, ...functionParameters(direction, chosen) };
  return use(`${direction} ${functionKey(chosen)}`, "v1/stacks", around);
}

function flameCard() {
  const chosen = chosenFunction();
  const direction = chosen ? choice("around", [null, "callers", "callees"]) : null;
  const controls = [
    chosen && ui.settingChoices("Around the function", "around", direction, DIRECTIONS),
    ui.searchBox("find", "Search functions"),
  ];
  return ui.replyCard("flame", "Flame graph", controls, useStacks(direction), (reply) => [
    othersNote(reply),
    ...(reply.matched > 0
      ? flameBody(treeOf(reply, reply))
      : [ui.empty("No code was sampled in this selection.")]),
  ]);
}

/**
 * @template {import("./api.js").Label} Row
 * @param {string} id Of the table. @returns {import("./table.js").Column<Row>}
 */
export function functionColumn(id) {
  return {
    title: "Function",
    style: "long",
    sort: "name",
    ascending: true,
    cell: (row) =>
      html("span", {}, ui.functionLink(row, id), " ", row.module && ui.muted(ui.name(row.module))),
  };
}

function functionsCard() {
  const id = "functions";
  const hasCosts = isKnown(ui.useTotals().reply?.total?.miss_cost_ns);
  const order = chosenOrder(
    id,
    ["samples", "total_samples", "name", ...(hasCosts ? ["unpredictable"] : [])],
    25,
  );
  /** @type {import("./data.js").Slot<import("./api.js").Functions>} */
  const slot = use(id, "v1/functions", { ...selection(), ...order, search: setting("find") });

  return ui.replyCard(
    id,
    "Functions",
    [],
    { ...slot, reply: slot.reply && { ...slot.reply, hint: null } },
    (reply) => {
      const whole = allSamples(reply);
      /** @type {import("./table.js").Column<import("./api.js").Func>[]} */
      const columns = [
        functionColumn(id),
        {
          title: "Self",
          sort: "samples",
          help: "Its share of the samples",
          cell: (row) => share(allSamples(row), whole),
        },
        {
          title: "Total",
          sort: "total_samples",
          help: "With all that it calls",
          cell: (row) => share(row.total_samples, whole),
        },
        {
          title: "Time",
          help: "Its own CPU time",
          hidden: reply.cpu_ns === null,
          cell: (row) => duration(row.cpu_ns),
        },
        ...missColumns(reply.total),
      ];
      return [
        table(id, columns, reply.functions, {
          order,
          key: functionKey,
          rowStyle: (row) => ui.isChosen(row) && "chosen",
          ifEmpty: ui.empty(
            setting("find") ? "No function matches the search." : "No function was sampled.",
          ),
          isOutdated: slot.isOutdated,
        }),
        more(id, reply.functions.length, reply.matched),
      ];
    },
  );
}

export function profileView() {
  return html("div", { id: "profile", class: "beside" }, flameCard(), functionsCard());
}
