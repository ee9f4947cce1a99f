// The branches of the selection or of one function: their mix, the hottest and least predictable.

import { useRangeHistory } from "./controls.js";
import { use } from "./data.js";
import { html } from "./dom.js";
import { DASH, count, counted, duration, functionKey, isKnown, percent } from "./format.js";
import { hasBranches, mixBar, mixChart, mixLegend } from "./mix.js";
import { functionParameters, selection } from "./selection.js";
import { chosenOrder, more, table } from "./table.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Edge} Edge */
/** @typedef {import("./api.js").Edges} Edges */

/** @param {Edge} edge */
function edgeKey(edge) {
  return JSON.stringify([edge.from, edge.to, edge.from_module]);
}

/**
 * One end of an edge. Of a target within the same function, only the offset is shown.
 * @param {string} id Of the table. @param {Edge} edge @param {"from" | "to"} end
 */
function place(id, edge, end) {
  const [name, module, offset] = [
    edge[`${end}_function`],
    edge[`${end}_module`],
    edge[`${end}_offset`],
  ];
  if (offset === null || (name ?? module) === null) return edge[end];
  const isNearby =
    end === "to" && name !== null && name === edge.from_function && module === edge.from_module;
  const start =
    name === null
      ? ui.name(module ?? "")
      : ui.functionLink({ name, module }, `${id} ${edgeKey(edge)} ${end}`);
  return html(
    "span",
    {},
    !isNearby && start,
    (isNearby || offset > 0) && ui.muted(`+0x${offset.toString(16)}`),
  );
}

/** @param {string} id @param {Edges} reply @returns {import("./table.js").Column<Edge>[]} */
function edgeColumns(id, { total, branches }) {
  return [
    { title: "From", style: "long", cell: (edge) => place(id, edge, "from") },
    { title: "To", style: "long minor", cell: (edge) => place(id, edge, "to") },
    { title: "Type", style: "text", cell: (edge) => edge.type ?? DASH },
    { title: "Count", cell: (edge) => count(edge.count) },
    {
      title: "Taken",
      help: "How often the instruction, when reached, went to this target",
      hidden: !isKnown(total.cond_not_taken),
      cell: (edge) => percent(edge.count, edge.site_count + (edge.not_taken ?? 0)),
    },
    {
      title: "Missed",
      help: "How often the branch was mispredicted",
      hidden: !isKnown(total.mispredicted),
      cell: (edge) => percent(edge.mispredicted, edge.count),
    },
    {
      title: "Est. miss",
      help: "An estimate of how often the instruction is mispredicted",
      hidden: !branches.some((edge) => isKnown(edge.miss_estimate)),
      cell: (edge) => percent(edge.miss_estimate),
    },
    {
      title: "Est. loss",
      help: "An estimate of the time that this costs",
      hidden: !branches.some((edge) => isKnown(edge.miss_cost_ns)),
      cell: (edge) => duration(edge.miss_cost_ns),
    },
  ];
}

/** @param {Edges} reply */
function droppedNote({ dropped, total }) {
  const all = counted(total.total, "taken branch", "taken branches");
  const fate = dropped === 1 ? "is not listed: its edge was" : "are not listed: their edges were";
  const text = `${count(dropped)} of the selection's ${all} ${fate} given up to save room.`;
  return dropped > 0 && ui.note(text);
}

/** @param {Edges} reply */
function rankingNote({ total }) {
  if (isKnown(total.mispredicted)) {
    const text = "Ranked by an estimate of what the measured mispredictions cost.";
    return isKnown(total.miss_cost_ns) && ui.muted(text);
  }
  const basis = isKnown(total.miss_cost_ns) ? "" : ", from how often each did not go its usual way";
  return ui.muted(`An estimate${basis}. Mispredictions are not measured.`);
}

/** @param {string} sort @param {string} title @param {import("./api.js").Label | null} label */
function edgesCard(sort, title, label) {
  const { limit } = chosenOrder(sort, [sort], label ? 8 : 15);
  const parameters = {
    ...selection(),
    ...(label && functionParameters("function", label)),
    sort,
    limit,
  };
  /** @type {import("./data.js").Slot<Edges>} */
  const slot = use(`${sort} ${label && functionKey(label)}`, "v1/branches", parameters);
  return ui.replyCard(sort, title, [], slot, (reply) => {
    const ifEmpty =
      reply.dropped === 0 && ui.empty("No branches that you may see were sampled here.");
    return [
      table(sort, edgeColumns(sort, reply), reply.branches, {
        key: edgeKey,
        ifEmpty,
        isOutdated: slot.isOutdated,
      }),
      more(sort, reply.branches.length, reply.matched),
      droppedNote(reply),
      sort === "unpredictable" && reply.branches.length > 0 && rankingNote(reply),
    ];
  });
}

/** @param {import("./api.js").Label | null} label */
export function edgeCards(label) {
  const totals = ui.useTotals().reply;
  if (totals && !hasBranches(totals.total)) return null;
  const cards = [
    edgesCard("count", "Hottest branches", label),
    edgesCard("unpredictable", "Least predictable branches", label),
  ];
  return html("div", { id: "edges", class: "pair" }, ...cards);
}

export function branchesView() {
  const total = ui.useTotals().reply?.total;
  if (total !== undefined && !hasBranches(total)) {
    return [
      ui.card("mix", "Branches", [], ui.empty("These samples have call stacks, but no branches.")),
    ];
  }
  const slot = useRangeHistory();
  const history = slot.reply && { points: slot.reply.points };
  const mix = ui.replyCard(
    "mix",
    "Branch mix",
    [total && mixLegend(total)],
    { ...slot, reply: history },
    ({ points }) => {
      if (!total || !slot.reply || total.total === 0)
        return [ui.empty("No branches were sampled in this selection.")];
      return [points.length > 1 ? mixChart(slot.reply) : mixBar(total)];
    },
  );
  return [mix, edgeCards(null)];
}
