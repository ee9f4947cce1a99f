// The mix of branch types: as a bar, as columns and figures, and over time.

import { html, svg } from "./dom.js";
import { count, duration, isKnown, moment, percent, ratio } from "./format.js";
import { muted } from "./widgets.js";

/** @typedef {import("./api.js").Branches} Branches */

const CLASSES = [
  { style: "cond", label: "Conditional", types: ["COND"] },
  { style: "jump", label: "Jump", types: ["UNCOND"] },
  { style: "call", label: "Call", types: ["CALL", "COND_CALL"] },
  { style: "ind", label: "Indirect", types: ["IND", "IND_CALL"] },
  { style: "ret", label: "Return", types: ["RET", "COND_RET"] },
];

/** @param {Branches | null} branches There are none under the samples source. */
export function hasBranches(branches) {
  return Boolean(
    branches &&
    (branches.total > 0 || isKnown(branches.cond_not_taken) || isKnown(branches.mispredicted)),
  );
}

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
export function mixBar(branches) {
  const parts = slices(branches);
  const text = parts.map(({ label, share }) => `${label} ${percent(share)}`).join(", ");
  return svg(
    "svg",
    { class: "mix", viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img" },
    svg("title", {}, text || "No branches"),
    svg("rect", { class: "track", width: 1, height: 1 }),
    ...parts.map(({ style, share, start }) =>
      svg("rect", { class: style, x: start, width: share, height: 1 }),
    ),
  );
}

/** @param {Branches} branches */
function crossing(branches) {
  return percent(branches.cross_4k + branches.cross_2m, typed(branches));
}

/**
 * @param {Branches} total Tells what the source measures.
 * @returns {import("./table.js").Column<{branches: Branches}>[]}
 */
export function missColumns(total) {
  return [
    {
      title: "Missed",
      help: "Taken branches that were mispredicted",
      hidden: !isKnown(total?.mispredicted),
      cell: ({ branches }) => percent(branches.mispredicted, branches.total),
    },
    {
      title: "Est. loss",
      help: "An estimate of the time lost to mispredictions",
      sort: "unpredictable",
      hidden: !isKnown(total?.miss_cost_ns),
      cell: ({ branches }) => duration(branches.miss_cost_ns),
    },
  ];
}

/** @param {Branches} total @returns {import("./table.js").Column<{branches: Branches}>[]} */
export function branchColumns(total) {
  if (!hasBranches(total)) return [];
  return [
    { title: "Branches", sort: "branches", cell: (row) => count(row.branches.total) },
    { title: "Mix", style: "text", cell: (row) => mixBar(row.branches) },
    ...missColumns(total),
  ];
}

/** @param {Branches} branches @returns {[string, string, string | false][]} */
export function branchFigures(branches) {
  if (!hasBranches(branches)) return [];
  const { total, mispredicted, cond_not_taken: notTaken, miss_cost_ns: cost } = branches;
  const reached = (notTaken ?? 0) + (branches.types.COND ?? 0);
  /** @type {[string, string, string | false][]} */
  const figures = [
    ["Taken branches", count(total), total > 0 && "seen in the samples"],
    ["Cross pages", crossing(branches), typed(branches) > 0 && "of taken branches"],
  ];
  if (isKnown(mispredicted))
    figures.push(["Mispredicted", percent(mispredicted, total), total > 0 && "of taken branches"]);
  if (isKnown(cost)) figures.push(["Lost to misses", duration(cost), "an estimate"]);
  else if (isKnown(notTaken))
    figures.push([
      "Not taken",
      percent(notTaken, reached),
      reached > 0 && "of conditional branches",
    ]);
  return figures;
}

/** @param {Branches} branches */
export function mixLegend(branches) {
  const entries = slices(branches).map(({ style, label, share }) =>
    html("span", {}, html("i", { class: `swatch ${style}` }), label, muted(percent(share))),
  );
  return html("div", { class: "legend" }, ...entries);
}

/** @param {import("./api.js").History} history */
export function mixChart({ points, step_ms: step }) {
  /** @type {Map<string, string>} */
  const outlines = new Map();
  points.forEach(({ branches }, x) => {
    for (const { style, start, share } of branches ? slices(branches) : []) {
      const box = `M${x} ${(1 - start).toFixed(3)}h1v${(-share).toFixed(3)}h-1Z`;
      outlines.set(style, (outlines.get(style) ?? "") + box);
    }
  });
  const frame = { viewBox: `0 0 ${points.length} 1`, preserveAspectRatio: "none" };
  const times = [points[0].time_ms, points[0].time_ms + points.length * step];
  return html(
    "div",
    { class: "mix-chart" },
    svg(
      "svg",
      { ...frame, role: "img", "aria-label": "Branch mix over time" },
      svg("rect", { class: "track", width: points.length, height: 1 }),
      ...[...outlines].map(([style, d]) => svg("path", { class: style, d })),
    ),
    ...times.map((time) => muted(moment(time))),
  );
}
