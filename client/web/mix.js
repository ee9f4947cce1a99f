// The mix of branch types: as a bar, as columns and tiles, and over time.

import { html, svg } from "./dom.js";
import { count, percent, ratio, timeOfDay } from "./format.js";
import { card, empty, muted, tile } from "./widgets.js";

/** @typedef {import("./api.js").Branches} Branches */
/** @typedef {import("./api.js").History} History */

const CLASSES = [
  { style: "cond", label: "Conditional", types: ["COND"] },
  { style: "jump", label: "Jump", types: ["UNCOND"] },
  { style: "call", label: "Call", types: ["CALL", "COND_CALL"] },
  { style: "ind", label: "Indirect", types: ["IND", "IND_CALL"] },
  { style: "ret", label: "Return", types: ["RET", "COND_RET"] },
];

/** @param {Branches} branches */
function typed(branches) {
  return branches.total - branches.unknown;
}

/**
 * The classes that occur, each with its share and where that starts.
 * @param {Branches} branches
 */
function slices(branches) {
  if (branches.total && !typed(branches)) {
    return [{ style: "untyped", label: "Type unknown", share: 1, start: 0 }];
  }
  const counts = CLASSES.map(({ types }) =>
    types.reduce((sum, type) => sum + (branches.types[type] ?? 0), 0),
  );
  counts.push(counts.reduce((rest, n) => rest - n, typed(branches)));

  let end = 0;
  return [...CLASSES, { style: "other", label: "Other" }].flatMap(({ style, label }, index) => {
    const share = ratio(counts[index], typed(branches));
    return share ? [{ style, label, share, start: (end += share) - share }] : [];
  });
}

/** @param {Branches} branches */
function describe(branches) {
  const parts = slices(branches).map(({ label, share }) => `${label} ${percent(share)}`);
  return parts.join(", ") || "No branches";
}

/** @param {Branches} branches */
function bar(branches) {
  const parts = slices(branches).map(({ style, share, start }) =>
    svg("rect", { class: style, x: start, width: share, height: 1 }),
  );
  return svg(
    "svg",
    { class: "mix", viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img" },
    svg("title", {}, describe(branches)),
    svg("rect", { class: "track", width: 1, height: 1 }),
    ...parts,
  );
}

/** @param {Branches} branches */
function crossing(branches) {
  return ratio(branches.cross_4k + branches.cross_2m, typed(branches));
}

/**
 * @param {Branches | undefined} sample Tells what the source measures.
 * @returns {import("./widgets.js").Column<{branches: Branches}>[]}
 */
export function branchColumns(sample) {
  return [
    { title: "Branches", sort: "branches", cell: (row) => count(row.branches.total) },
    { title: "Mix", style: "text", cell: (row) => bar(row.branches) },
    {
      title: "Cross pages",
      help: "Taken branches that land in another 4 KiB page",
      cell: (row) => percent(crossing(row.branches)),
    },
    {
      title: "Mispredicted",
      hidden: sample?.mispredicted === null,
      cell: ({ branches }) => percent(ratio(branches.mispredicted, branches.total)),
    },
  ];
}

/** @param {Branches} branches */
export function branchTiles(branches) {
  const { total, mispredicted, cond_not_taken: notTaken } = branches;
  const taken = branches.types.COND ?? 0;
  return [
    tile("Taken branches", count(total), "seen in the samples"),
    tile(
      "Cross pages",
      percent(crossing(branches)),
      `${percent(ratio(branches.cross_4k, typed(branches)))} within the same 2 MiB`,
    ),
    notTaken === null
      ? tile("Mispredicted", percent(ratio(mispredicted, total)), "of taken branches")
      : tile("Fall through", percent(ratio(notTaken, notTaken + taken)), "of conditional branches"),
  ];
}

/** @param {Branches} branches */
function legend(branches) {
  const entries = slices(branches).map(({ style, label, share }) => {
    const swatch = svg("rect", { class: style, width: 10, height: 10, rx: 2 });
    const icon = svg("svg", { width: 10, height: 10, "aria-hidden": "true" }, swatch);
    return html("span", {}, icon, label, muted(percent(share)));
  });
  return html("div", { class: "legend" }, ...entries);
}

/**
 * A column for each point, made of parts whose heights are shares of the plot's.
 * @param {string} label @param {number} height
 * @param {{title: string, parts: {style: string, start: number, share: number}[]}[]} columns
 */
function plot(label, height, columns) {
  const groups = columns.map(({ title, parts }, x) =>
    svg(
      "g",
      {},
      svg("title", {}, title),
      ...[{ style: "track", start: 0, share: 1 }, ...parts].map(({ style, start, share }) =>
        svg("rect", { class: style, x, width: 0.9, y: 1 - start - share, height: share }),
      ),
    ),
  );
  const frame = { viewBox: `0 0 ${columns.length} 1`, preserveAspectRatio: "none", height };
  return svg("svg", { ...frame, role: "img", "aria-label": label }, ...groups);
}

/** @param {string} style @param {string[]} labels */
function axis(style, ...labels) {
  return html("div", { class: `axis ${style}` }, ...labels.map((text) => html("span", {}, text)));
}

/** @param {History} history */
function chart({ points, step_ms: step }) {
  const loads = points.map((point) => point.cpu_ns / 1e6 / step);
  const peak = Math.max(1, Math.ceil(Math.max(...loads) - 0.1));
  const mixes = points.map(({ time_ms: time, branches }) => ({
    title: `${timeOfDay(time)}: ${describe(branches)}`,
    parts: slices(branches),
  }));
  const cpus = points.map(({ time_ms: time }, index) => ({
    title: `${timeOfDay(time)}: ${percent(loads[index])} of one CPU`,
    parts: [{ style: "cpu", start: 0, share: Math.min(1, loads[index] / peak) }],
  }));
  const times = [0, 0.5, 1].map((at) => points[Math.round(at * (points.length - 1))].time_ms);
  return html(
    "div",
    { class: "chart" },
    axis("upright", "100%", "50%", "0%"),
    plot("Branch mix over time", 130, mixes),
    axis("upright", `${peak} CPU${peak > 1 ? "s" : ""}`, "0"),
    plot("CPU use over time", 32, cpus),
    html("div", {}),
    axis("", ...times.map(timeOfDay)),
  );
}

/** @param {Branches} total @param {History | null} history Null for a recording. */
export function mixCard(total, history) {
  if (!history) return card("mix", "Branch mix", [legend(total)], bar(total));
  const sampled = history.points.some((point) => point.samples + point.kernel_samples > 0);
  const body = sampled ? chart(history) : empty("Nothing was sampled in this window.");
  return card("mix", "Branch mix over time", [legend(total)], body);
}
