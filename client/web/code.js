// A function's source and instructions, as `perfctl annotate` gives them.

import { use } from "./data.js";
import { html } from "./dom.js";
import { count, counted, duration, functionKey, isKnown, percent } from "./format.js";
import { functionParameters, selection } from "./selection.js";
import { choice, link, setting } from "./state.js";
import { chosenOrder, more, share, table } from "./table.js";
import * as ui from "./widgets.js";

/** @typedef {import("./api.js").Annotation} Annotation */
/** @typedef {import("./api.js").Figures} Figures */
/** @typedef {import("./api.js").Instruction & {startsBlock: boolean}} Row */

const ROWS_AT_FIRST = 600;
const HOT_SHARE = 0.1;

/**
 * @param {Annotation} code @param {Figures[]} rows
 * @returns {import("./table.js").Column<Figures>[]}
 */
function figureColumns(code, rows) {
  /** @param {keyof Figures} field */
  const lacks = (field) => !rows.some((row) => isKnown(row[field]));
  /** @param {Figures} row */
  const reached = ({ taken, not_taken: notTaken }) => (taken ?? 0) + (notTaken ?? 0);
  return [
    {
      title: "Time",
      help: "Its share of the function's own samples",
      cell: ({ samples }) => Boolean(samples) && share(samples, code.samples),
    },
    {
      title: "Taken",
      help: "How often the conditional branch jumped, of the times that it was seen",
      hidden: lacks("not_taken"),
      cell: (row) =>
        isKnown(row.not_taken) &&
        reached(row) > 0 &&
        html("span", {}, percent(row.taken, reached(row)), ui.muted(` of ${count(reached(row))}`)),
    },
    {
      title: "Missed",
      help: "Mispredictions that the hardware counted",
      hidden: lacks("mispredicted"),
      cell: (row) => isKnown(row.mispredicted) && count(row.mispredicted),
    },
    {
      title: "Est. miss",
      help: "An estimate of how often it is mispredicted",
      hidden: lacks("miss_estimate"),
      cell: (row) => isKnown(row.miss_estimate) && percent(row.miss_estimate),
    },
    {
      title: "Est. loss",
      help: "An estimate of the time that this costs",
      hidden: lacks("miss_cost_ns"),
      cell: (row) => isKnown(row.miss_cost_ns) && duration(row.miss_cost_ns),
    },
  ];
}

/** @param {Annotation} code @param {number | undefined} index Of a line. */
function lineKey(code, index) {
  const line = index === undefined ? undefined : code.lines[index];
  return line && `${line.file.split("/").pop()}:${line.line}`;
}

/** @param {Annotation} code @param {number | undefined} index @param {string} place */
function lineLink(code, index, place) {
  const key = lineKey(code, index);
  if (!key) return null;
  const text =
    index !== undefined && code.lines[index].file === code.lines[0].file
      ? key.split(":").pop()
      : key;
  return link(
    { line: key },
    { "data-key": `${place} line`, title: "Marks this line and its instructions" },
    text,
  );
}

/** @param {Annotation} code @param {Figures} row @param {number | undefined} index Of its line. */
function rowStyle(code, row, index) {
  if (setting("line") !== null && setting("line") === lineKey(code, index)) return "chosen";
  return (row.samples ?? 0) > HOT_SHARE * code.samples ? "hot" : "";
}

/** @param {Annotation} code */
function sourceTable(code) {
  const { limit } = chosenOrder("source", [""], ROWS_AT_FIRST);
  const rows = code.lines.slice(0, limit).map((line, index) => ({ ...line, index }));
  /** @type {import("./table.js").Column<typeof rows[0]>[]} */
  const columns = [
    ...figureColumns(code, rows),
    { title: "Line", cell: ({ index }) => lineLink(code, index, `source ${index}`) },
    {
      title: code.lines[0]?.file.split("/").pop() ?? "",
      style: "code",
      cell: ({ indent, text }) =>
        text === null ? ui.muted("The file cannot be read here") : " ".repeat(indent) + text,
    },
  ];
  const ifEmpty = ui.empty(
    "There are no source lines. Build it with -g, or install its debug package.",
  );
  return [
    table("source", columns, rows, { rowStyle: (row) => rowStyle(code, row, row.index), ifEmpty }),
    more("source", rows.length, code.lines.length),
  ];
}

/** @param {Row} row Where it goes, if that is another function or is not fixed. */
function targets({ targets: all = [], indirect, taken, text }) {
  if (!indirect && !text.startsWith("call")) return null;
  const parts = all.map(
    (target) =>
      `${indirect ? `${percent(target.count, taken)} ` : ""}${target.function ?? target.module ?? "?"}`,
  );
  return ui.muted(ui.name(`  ${parts.join(", ")}`));
}

/** @param {Annotation} code @param {boolean} showsAll */
function instructionTable(code, showsAll) {
  const { limit } = chosenOrder("instructions", [""], ROWS_AT_FIRST);
  const all = code.blocks
    .filter(
      ({ runs, instructions }) =>
        showsAll || runs || instructions.some((row) => row.samples || row.taken),
    )
    .flatMap(({ instructions }) =>
      instructions.map((row, index) => ({ ...row, startsBlock: index === 0 })),
    );
  /** @type {import("./table.js").Column<Row>[]} */
  const columns = [
    ...figureColumns(code, all),
    {
      title: "Line",
      hidden: code.lines.length === 0,
      cell: (row) => lineLink(code, row.line, row.address),
    },
    { title: "Address", style: "code", cell: (row) => ui.muted(row.address.slice(2)) },
    {
      title: "Instruction",
      style: "code",
      cell: (row) => html("span", {}, row.text, targets(row)),
    },
  ];
  const rows = all.slice(0, limit);
  return [
    table("instructions", columns, rows, {
      rowStyle: (row) => `${rowStyle(code, row, row.line)} ${row.startsBlock ? "block" : ""}`,
    }),
    more("instructions", rows.length, all.length),
  ];
}

/** Scrolls each pane to the line that is marked, or else to its hottest part. */
export function revealLine() {
  for (const pane of document.querySelectorAll("#code .scroll")) {
    const row = pane.querySelector("tr.chosen") ?? pane.querySelector("tr.hot");
    if (!row || pane.contains(document.activeElement)) continue;
    const offset = row.getBoundingClientRect().top - pane.getBoundingClientRect().top;
    if (offset < 30 || offset > pane.clientHeight - 30)
      pane.scrollTop += offset - pane.clientHeight / 3;
  }
}

/** @param {import("./api.js").Label} label */
export function codeCard(label) {
  const title = "Source and instructions";
  if (label.name === null)
    return ui.card(
      "code",
      title,
      [],
      ui.empty("This code has no name, so its bounds are not known."),
    );

  const extent = choice("code", [null, "all"]);
  const controls = ui.settingChoices("Instructions", "code", extent, [
    [null, "Seen to run"],
    ["all", "All"],
  ]);
  /** @type {import("./data.js").Slot<Annotation>} */
  const slot = use(`code ${functionKey(label)}`, "annotate", {
    ...selection(),
    ...functionParameters("function", label),
  });
  return ui.replyCard("code", title, [controls], slot, (code) => [
    code.stray_branches > 0 &&
      ui.note(
        `${counted(code.stray_branches, "branch does", "branches do")} not fit these instructions: the code has changed since, or has data in it.`,
      ),
    html(
      "div",
      { class: code.lines.length > 0 ? "pair" : "" },
      html("div", {}, ...sourceTable(code)),
      html("div", {}, ...instructionTable(code, extent === "all")),
    ),
  ]);
}
