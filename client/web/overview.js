// The first page: the whole machine, by process or by group.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { branchColumns, mixCard } from "./mix.js";
import { chosenWindow, cpuUse, getHistory, tiles, windowChoices } from "./period.js";
import { link, setting } from "./state.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Overview} Overview */
/** @typedef {import("./api.js").Status} Status */

const ID = "processes";
const COUNT_SORTS = ["cpu_ns", "samples", "kernel_samples", "branches"];

/** @type {[string | null, string][]} */
const GROUPINGS = [
  [null, "Process"],
  ["comm", "Command"],
  ["uid", "User"],
  ["cgroup", "Cgroup"],
  ["unit", "Unit"],
];

/** @type {ui.Column<import("./api.js").Process>[]} */
const PROCESS_COLUMNS = [
  {
    title: "Command",
    style: "long",
    sort: "comm",
    ascending: true,
    cell: (row) =>
      html(
        "span",
        {},
        link({ pid: row.pid }, {}, ui.name(row.comm || "[unknown]")),
        row.exited && ui.muted(" exited"),
      ),
  },
  { title: "PID", sort: "pid", ascending: true, cell: (row) => String(row.pid) },
];

/** @param {string} by @returns {ui.Column<import("./api.js").Group>[]} */
function groupColumns(by) {
  /** @param {string} name */
  const open = (name) => link({ by: null, only: by, is: name }, {}, ui.name(name));
  return [
    {
      title: "Name",
      style: "long",
      sort: "name",
      ascending: true,
      cell: (row) => (row.name === null ? ui.muted("none") : open(row.name)),
    },
    { title: "Processes", sort: "processes", cell: (row) => count(row.processes) },
  ];
}

/**
 * @param {Status} status @param {Overview} reply
 * @returns {ui.Column<import("./api.js").Counts>[]}
 */
function countColumns(status, reply) {
  return [
    { title: "CPU", sort: "cpu_ns", cell: (row) => cpuUse(status, row.cpu_ns, reply.window_ms) },
    { title: "User samples", sort: "samples", cell: (row) => count(row.samples) },
    { title: "Kernel samples", sort: "kernel_samples", cell: (row) => count(row.kernel_samples) },
    ...branchColumns(reply.total),
  ];
}

/**
 * @template {import("./api.js").Counts} Row
 * @param {Overview} reply @param {Row[]} rows @param {(row: Row) => string} text For the filter.
 * @param {ui.Column<Row>[]} columns @param {string} sort
 */
function filteredTable(reply, rows, text, columns, sort) {
  const filter = setting("filter")?.toLowerCase() ?? "";
  const matching = rows.filter((row) => text(row).toLowerCase().includes(filter));
  const shown = matching.slice(0, ui.chosenLimit(ID, 25));
  if (shown.length === 0) {
    return [ui.empty(filter ? "Nothing matches the filter." : "Nothing ran in this window.")];
  }
  return [
    ui.table(ID, columns, shown, { sort }),
    ui.more(ID, shown.length, filter ? matching.length : reply.matched),
  ];
}

/** @param {Status} status @param {Overview} reply @param {string | null} by @param {string} sort */
function listCard(status, reply, by, sort) {
  const counts = countColumns(status, reply);
  const { groups = [], processes = [] } = reply;
  const body = by
    ? filteredTable(reply, groups, (row) => row.name ?? "", [...groupColumns(by), ...counts], sort)
    : filteredTable(
        reply,
        processes,
        (row) => `${row.comm} ${row.pid}`,
        [...PROCESS_COLUMNS, ...counts],
        sort,
      );
  const filter = html("input", {
    id: "filter",
    type: "search",
    value: setting("filter"),
    placeholder: "Filter ( / )",
    "aria-label": "Filter by name or pid",
  });
  return ui.card(ID, "Processes", [filter, ui.choices("Group by", "by", by, GROUPINGS)], ...body);
}

/** @param {Status} status @returns {Promise<import("./app.js").Page>} */
export async function overviewPage(status) {
  const [by, only, is] = ["by", "only", "is"].map(setting);
  const sort = ui.chosenSort(ID, [
    ...COUNT_SORTS,
    ...(by ? ["name", "processes"] : ["comm", "pid"]),
  ]);
  const limit = setting("filter") ? ui.LIMIT_MAX : ui.chosenLimit(ID, 25);
  const query = { window: chosenWindow(status), by, sort, limit, ...(only && { [only]: is }) };

  /** @type {[Overview, import("./api.js").History | null]} */
  const [reply, history] = await Promise.all([
    get(by ? "groups" : "processes", query),
    only ? null : getHistory(status, "history"),
  ]);
  const whole = status.replay ? "Recording" : "This machine";
  const heading = only
    ? [link({ only: null, is: null }, {}, whole), ui.muted(` / ${only} `), ui.name(is ?? "")]
    : [whole];
  return {
    title: "perfd",
    content: [
      html("div", { class: "bar" }, html("h1", {}, ...heading), windowChoices(status)),
      tiles(status, reply, reply.total),
      mixCard(reply.total, history),
      listCard(status, reply, by, sort),
    ],
  };
}
