// The selection's processes, alone or in groups. Opening a row narrows the selection to it.

import { use } from "./data.js";
import { DASH, count, duration, isKnown, moment, percent } from "./format.js";
import { branchColumns } from "./mix.js";
import { FILTERS, selection } from "./selection.js";
import { choice, link, setting } from "./state.js";
import { useProcess } from "./summary.js";
import { chosenOrder, more, table } from "./table.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Process} Process */
/** @typedef {import("./api.js").Group} Group */

const ID = "processes";
const GROUPINGS = [null, ...Object.keys(FILTERS).filter((kind) => kind !== "pid")];

/** @param {Process[]} rows @returns {import("./table.js").Column<Process>[]} */
function processColumns(rows) {
  const spellUser = ui.useUserNames(
    "users",
    rows.map(({ uid }) => uid),
  );
  return [
    {
      title: "Command",
      style: "long",
      sort: "comm",
      ascending: true,
      cell: ({ pid, run, comm }) =>
        link({ pid, run, view: null }, {}, ui.name(comm || "[unknown]")),
    },
    { title: "PID", sort: "pid", ascending: true, cell: ({ pid }) => String(pid) },
    {
      title: "User",
      style: "text",
      cell: ({ uid }) => (uid === null ? DASH : ui.name(spellUser(uid))),
    },
    {
      title: "Container",
      style: "text",
      hidden: !rows.some((row) => row.container),
      cell: (row) => row.container,
    },
    {
      title: "Exited",
      style: "text",
      hidden: !rows.some((row) => row.exited),
      cell: ({ exited, end_time_ms: end }) => exited && (end === null ? "yes" : moment(end)),
    },
  ];
}

/** @param {import("./api.js").Groups} reply @returns {import("./table.js").Column<Group>[]} */
function groupColumns({ by, groups }) {
  const spellUser = ui.useUserNames("users", by === "uid" ? groups.map(({ name }) => name) : []);
  /** @param {Group} group */
  function open({ name }) {
    if (by === "uid")
      return name === null
        ? ui.muted("[none]")
        : link({ uid: name, by: null }, {}, ui.name(spellUser(name)));
    // A trailing "/." selects a cgroup without those below it, as a group has it.
    const value = by === "cgroup" && name ? `${name}/.` : (name ?? "");
    return link({ [by]: value, by: null }, {}, ui.name(name ?? "[none]"));
  }
  return [
    { title: FILTERS[by], style: "long", sort: "name", ascending: true, cell: open },
    { title: "Processes", sort: "processes", cell: (row) => count(row.processes) },
  ];
}

/** @param {import("./api.js").Totals} reply @returns {import("./table.js").Column<import("./api.js").Counts>[]} */
function countColumns(reply) {
  return [
    {
      title: "CPU",
      sort: "cpu_ns",
      help: "100% is one CPU",
      cell: (row) => percent(row.cpu_ns, reply.window_ms * 1e6),
    },
    { title: "Time", cell: (row) => duration(row.cpu_ns) },
    { title: "Samples", sort: "samples", help: "In user code", cell: (row) => count(row.samples) },
    {
      title: "Kernel",
      sort: "kernel_samples",
      help: "Samples in the kernel",
      cell: (row) => count(row.kernel_samples),
    },
    ...branchColumns(reply.total),
  ];
}

function listCard() {
  const by = choice("by", GROUPINGS);
  const hasCosts = isKnown(ui.useTotals().reply?.total?.miss_cost_ns);
  const sorts = [
    "cpu_ns",
    "samples",
    "kernel_samples",
    "branches",
    ...(by ? ["name", "processes"] : ["comm", "pid"]),
  ];
  const order = chosenOrder(ID, hasCosts ? [...sorts, "unpredictable"] : sorts, 25);
  const search = setting("filter");
  /** @type {import("./data.js").Slot<import("./api.js").Processes | import("./api.js").Groups>} */
  const slot = use(ID, by ? "v1/groups" : "v1/processes", { ...selection(), ...order, by, search });
  const groupings = GROUPINGS.map(
    (kind) => /** @type {[string | null, string]} */ ([kind, FILTERS[kind ?? "pid"]]),
  );
  const controls = [
    ui.searchBox("filter", "Name, cgroup or pid"),
    ui.settingChoices("Group by", "by", by, groupings),
  ];

  return ui.replyCard(ID, "Processes", controls, slot, (reply) => {
    const ifEmpty = ui.empty(
      search ? "Nothing matches the filter." : "Nothing ran in this selection.",
    );
    const options = { order, ifEmpty, isOutdated: slot.isOutdated };
    if ("groups" in reply) {
      const columns = [...groupColumns(reply), ...countColumns(reply)];
      const key = (/** @type {Group} */ { name }) => JSON.stringify(name);
      return [
        table(ID, columns, reply.groups, { ...options, key }),
        more(ID, reply.groups.length, reply.matched),
      ];
    }
    const columns = [...processColumns(reply.processes), ...countColumns(reply)];
    const key = (/** @type {Process} */ { pid, run }) => `${pid} ${run}`;
    return [
      table(ID, columns, reply.processes, { ...options, key }),
      more(ID, reply.processes.length, reply.matched),
    ];
  });
}

/** @type {import("./table.js").Column<import("./api.js").Region>[]} */
const REGION_COLUMNS = [
  {
    title: "Region",
    style: "long",
    sort: "name",
    ascending: true,
    cell: (row) => ui.name(row.name),
  },
  { title: "Location", style: "long minor", cell: (row) => ui.name(row.location ?? DASH) },
  { title: "Passes", sort: "count", cell: (row) => count(row.count) },
  { title: "Total", sort: "total_ns", cell: (row) => duration(row.total_ns) },
  { title: "Self", sort: "self_ns", cell: (row) => duration(row.self_ns) },
  { title: "Median", cell: (row) => duration(row.p50_ns) },
  { title: "p99", cell: (row) => duration(row.p99_ns) },
  { title: "Max", sort: "max_ns", cell: (row) => duration(row.max_ns) },
];

/** The timers of the selection's process, if it is one and has any. */
export function regionsCard() {
  const { process } = useProcess();
  if (!process?.has_regions || !process.owner) return null;
  const id = "regions";
  const order = chosenOrder(id, ["total_ns", "self_ns", "count", "max_ns", "name"], 10);
  /** @type {import("./data.js").Slot<import("./api.js").Regions>} */
  const slot = use(id, `v1/processes/${process.pid}/regions`, { ...order, run: process.run });
  const scope = ui.muted(
    "Timed by the program with libperfd, over its whole life and not the range",
  );
  return ui.replyCard(id, "Regions", [scope], slot, ({ regions, matched, ...lost }) => [
    lost.incomplete
      ? ui.note("Some totals are missing: their memory was damaged, or perfd could not keep it.")
      : null,
    lost.dropped ? ui.note("Some passes were not recorded: there are too many regions.") : null,
    table(id, REGION_COLUMNS, regions, { order }),
    more(id, regions.length, matched),
  ]);
}

export function processesView() {
  return [listCard()];
}
