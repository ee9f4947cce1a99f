// One process: its findings, functions, call graph, branches and regions.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count, duration, percent, ratio } from "./format.js";
import { choose, chosenFunction, functionLabel, graphCard, isSameFunction } from "./graph.js";
import { branchColumns, mixCard } from "./mix.js";
import { chosenWindow, getHistory, tiles, windowChoices } from "./period.js";
import { link } from "./state.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Edge} Edge */
/** @typedef {import("./api.js").Process} Process */

const LIFETIME = "Since perfd first saw the process";

export function backLink() {
  return link({ pid: null, function: null, module: null }, {}, "Processes");
}

/** @param {Process} process */
function heading(process) {
  const { pid, uid, exe, unit, cgroup, exited } = process;
  const facts = [
    `pid ${pid}`,
    exited && "exited",
    uid !== null && `uid ${uid}`,
    exe,
    unit ?? (cgroup && `cgroup ${cgroup}`),
  ];
  return html(
    "div",
    {},
    html("h1", {}, backLink(), ui.muted(" / "), ui.name(process.comm || "[unknown]")),
    ui.muted(facts.filter(Boolean).join(" · ")),
  );
}

/** @param {string} path */
async function findingsCard(path) {
  /** @type {{findings: import("./api.js").Finding[]}} */
  const { findings } = await get(`${path}/findings`);
  const items = findings.map(({ text, next_step: next }) =>
    html("li", {}, html("p", {}, text), html("p", { class: "muted" }, `Next: ${next}`)),
  );
  const list = html("ul", { class: "findings" }, ...items);
  return ui.card(
    "findings",
    "Findings",
    [],
    items.length ? list : ui.muted("Nothing stands out so far."),
  );
}

/** @param {string} path @param {Process} process */
async function functionsCard(path, process) {
  const id = "functions";
  if (!process.owner) {
    return ui.card(id, "Functions", [], ui.empty("Only the process's owner and root may see them."));
  }
  const sort = ui.chosenSort(id, ["samples", "branches", "name"]);
  /** @type {import("./api.js").Functions} */
  const reply = await get(`${path}/functions`, { sort, limit: ui.chosenLimit(id, 10) });
  /** @param {import("./api.js").Samples} counts */
  const samples = (counts) => counts.samples + counts.kernel_samples;

  /** @type {ui.Column<import("./api.js").Func>[]} */
  const columns = [
    {
      title: "Function",
      style: "long",
      sort: "name",
      ascending: true,
      cell: (row) => link(choose(row), {}, ui.functionName(functionLabel(row))),
    },
    { title: "Module", style: "long minor", cell: (row) => ui.name(row.module ?? "–") },
    { title: "Share", cell: (row) => percent(ratio(samples(row), samples(reply))) },
    { title: "Samples", sort: "samples", cell: (row) => count(samples(row)) },
    ...branchColumns(process.branches),
  ];
  const rows = reply.functions;
  const table = ui.table(id, columns, rows, {
    sort,
    isChosen: (row) => isSameFunction(row, chosenFunction()),
  });
  return ui.card(
    id,
    "Hot functions",
    [ui.muted(LIFETIME)],
    rows.length ? table : ui.empty("No function has been sampled."),
    ui.more(id, rows.length, reply.matched),
    reply.hint && ui.muted(reply.hint),
  );
}

/**
 * One end of an edge. The offset stays in sight when the name is cut, and is all that is shown of
 * a target within the same function.
 * @param {Edge} edge @param {"from" | "to"} end
 */
function place(edge, end) {
  const base = edge[`${end}_function`] ?? edge[`${end}_module`];
  const offset = edge[`${end}_offset`];
  if (base === null || offset === null) return edge[end];
  const nearby =
    end === "to" &&
    edge.to_function !== null &&
    edge.to_function === edge.from_function &&
    edge.to_module === edge.from_module;
  const suffix = (nearby || offset > 0) && ui.muted(`+0x${offset.toString(16)}`);
  return html(
    "span",
    { class: "place", title: edge[end] },
    !nearby && ui.functionName(base),
    suffix,
  );
}

/** @param {import("./api.js").Branches} total @returns {ui.Column<Edge>[]} */
function edgeColumns(total) {
  return [
    { title: "From", style: "long", cell: (edge) => place(edge, "from") },
    { title: "To", style: "long minor", cell: (edge) => place(edge, "to") },
    { title: "Type", style: "text", cell: (edge) => edge.type ?? "–" },
    { title: "Count", cell: (edge) => count(edge.count) },
    {
      title: "Taken",
      help: "How often the instruction, when reached, went to this target",
      hidden: total.cond_not_taken === null,
      cell: (edge) => percent(ratio(edge.count, edge.site_count + (edge.not_taken ?? 0))),
    },
    {
      title: "Missed",
      help: "How often the branch was mispredicted",
      hidden: total.mispredicted === null,
      cell: (edge) => percent(ratio(edge.mispredicted, edge.count)),
    },
  ];
}

/** @param {string} path @param {string} sort @param {string} title @param {string | false} note */
async function edgesCard(path, sort, title, note) {
  const chosen = chosenFunction();
  /** @type {import("./api.js").Edges} */
  const reply = await get(`${path}/branches`, {
    sort,
    function: chosen && (chosen.name ?? ""),
    module: chosen && (chosen.module ?? ""),
    limit: ui.chosenLimit(sort, 8),
  });
  const rows = reply.branches;
  const clear = link({ function: null, module: null }, { "data-key": sort }, "Show all");
  return ui.card(
    sort,
    title,
    [chosen && ui.muted("From the chosen function. ", clear)],
    rows.length
      ? ui.table(sort, edgeColumns(reply.total), rows)
      : ui.empty("No branches were sampled."),
    ui.more(sort, rows.length, reply.matched),
    note && rows.length > 0 && ui.muted(note),
  );
}

/** @type {ui.Column<import("./api.js").Region>[]} */
const REGION_COLUMNS = [
  {
    title: "Region",
    style: "long",
    sort: "name",
    ascending: true,
    cell: (row) => ui.name(row.name),
  },
  { title: "Location", style: "long minor", cell: (row) => ui.name(row.location ?? "–") },
  { title: "Passes", sort: "count", cell: (row) => count(row.count) },
  { title: "Total", sort: "total_ns", cell: (row) => duration(row.total_ns) },
  { title: "Self", sort: "self_ns", cell: (row) => duration(row.self_ns) },
  { title: "Median", cell: (row) => duration(row.p50_ns) },
  { title: "p99", cell: (row) => duration(row.p99_ns) },
  { title: "Max", sort: "max_ns", cell: (row) => duration(row.max_ns) },
];

/** @param {string} path */
async function regionsCard(path) {
  const id = "regions";
  const sort = ui.chosenSort(id, ["total_ns", "self_ns", "count", "max_ns", "name"]);
  /** @type {import("./api.js").Regions} */
  const { regions, matched } = await get(`${path}/regions`, {
    sort,
    limit: ui.chosenLimit(id, 10),
  });
  return ui.card(
    id,
    "Regions",
    [ui.muted("Timed by the program, with libperfd")],
    ui.table(id, REGION_COLUMNS, regions, { sort }),
    ui.more(id, regions.length, matched),
  );
}

/** @param {string} path @param {Process} process */
async function ownerCards(path, process) {
  if (!process.owner) {
    const why = "Only the process's owner and root may see its calls, branches and regions.";
    return [ui.card("calls", "Calls and branches", [], ui.empty(why))];
  }
  const estimate =
    process.branches.mispredicted === null &&
    "An estimate, from how often each did not go its usual way. Mispredictions are not measured.";
  const [{ calls }, hottest, unpredictable, regions] = await Promise.all([
    get(`${path}/calls`, { limit: 2000 }),
    edgesCard(path, "count", "Hottest branches", false),
    edgesCard(path, "unpredictable", "Least predictable branches", estimate),
    process.has_regions && regionsCard(path),
  ]);
  return [graphCard(calls), html("div", { class: "pair" }, hottest, unpredictable), regions];
}

/**
 * @param {import("./api.js").Status} status @param {number} pid
 * @returns {Promise<import("./app.js").Page>}
 */
export async function processPage(status, pid) {
  const path = `processes/${pid}`;
  /** @type {Process & {window_ms: number}} */
  const process = await get(path, { window: chosenWindow(status) });
  const [history, findings, functions, owned] = await Promise.all([
    getHistory(status, `${path}/history`),
    findingsCard(path),
    functionsCard(path, process),
    ownerCards(path, process),
  ]);
  return {
    title: `${process.comm ?? pid} · perfd`,
    content: [
      html("div", { class: "bar" }, heading(process), windowChoices(status)),
      tiles(status, process, process.branches),
      mixCard(process.branches, history),
      findings,
      functions,
      ...owned,
    ],
  };
}
