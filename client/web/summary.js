// The selection's totals, and the details of its process if it has only one.

import { use } from "./data.js";
import { html } from "./dom.js";
import { allSamples, count, duration, moment, percent, period } from "./format.js";
import { branchFigures } from "./mix.js";
import { context, filters, selection, setTimes } from "./selection.js";
import { link } from "./state.js";
import * as ui from "./widgets.js";

/** @returns {{process: import("./api.js").Process | null, runs: number, error: string | null}} */
export function useProcess() {
  const { pid, run } = filters("");
  if (!pid || pid.includes(",")) return { process: null, runs: 0, error: null };

  /** @type {import("./data.js").Slot<import("./api.js").Processes>} */
  const { reply } = use(`runs ${pid} ${run}`, "v1/processes", { ...selection(), limit: 1 });
  if (!reply || reply.matched > 0)
    return { process: reply?.processes[0] ?? null, runs: reply?.matched ?? 0, error: null };

  // It has no samples in the range, but perfd may follow it, or have it in history.
  const path = `v1/processes/${pid}`;
  const recent = use(`process ${pid} ${run}`, path, { run });
  const found = recent.error ? use(`old process ${pid} ${run}`, path, { run, since: 0 }) : recent;
  return { process: found.reply, runs: 0, error: found.error && found.error.message };
}

/** @param {import("./api.js").Process} process */
function endNote({ run, end_time_ms: end, exited }) {
  if (!exited) return null;
  const { until } = context.clock;
  const life =
    run !== null &&
    link(setTimes("", { since: run, until: (end ?? until) + 1 }), {}, "Show its whole life");
  return ui.note(
    html("strong", {}, end === null ? "It has exited. " : `It exited at ${moment(end)}. `),
    life,
  );
}

function processLines() {
  const { process, runs, error } = useProcess();
  if (!process) return [error && ui.note(ui.sentence(error))];
  const { pid, uid, exe, unit, cgroup, container } = process;
  const spellUser = ui.useUserNames("process's user", [uid]);
  const facts = [
    `pid ${pid}`,
    uid !== null && spellUser(uid),
    exe,
    container && `container ${container}`,
    unit ?? (cgroup && `cgroup ${cgroup}`),
  ];
  const list = link({ view: "processes", by: null }, { "data-key": "runs" }, "Choose one");
  return [
    html(
      "p",
      {},
      html("strong", {}, ui.name(process.comm || "[unknown]")),
      " ",
      ui.muted(ui.name(facts.filter(Boolean).join(" · "))),
    ),
    runs > 1
      ? ui.note(`${runs} programs ran with this pid, and are added up here. `, list)
      : endNote(process),
  ];
}

/** @param {[string, string, string | false]} figure Its label, its value and a remark. */
function tile([label, value, remark]) {
  return html(
    "div",
    { class: "tile" },
    ui.muted(label),
    html("strong", {}, value),
    html("small", {}, remark),
  );
}

/** @param {import("./api.js").Totals} totals */
function tiles(totals) {
  const samples = allSamples(totals);
  const kernel = `${percent(totals.kernel_samples, samples)} in the kernel`;
  const rate =
    totals.cpu_ns !== null &&
    totals.window_ms > 0 &&
    `${percent(totals.cpu_ns, totals.window_ms * 1e6)} of one CPU`;
  /** @type {[string, string, string | false][]} */
  const figures = [
    ["CPU time", duration(totals.cpu_ns), totals.cpu_ns === null ? "not measured" : rate],
    ["Samples", count(samples), samples > 0 && kernel],
  ];
  return html("div", { class: "tiles" }, ...[...figures, ...branchFigures(totals.total)].map(tile));
}

/** @param {import("./api.js").Coverage} coverage */
export function describeRange({ since_ms: since, until_ms: until, window_ms: sampled }) {
  if (since === until) return "There is no history of this range";
  const gaps =
    sampled + 1000 < until - since ? `, of which ${duration(sampled * 1e6)} was sampled` : "";
  return period(since, until) + gaps;
}

export function summary() {
  const { reply, isOutdated } = ui.useTotals();
  return html(
    "section",
    { id: "summary", tabindex: -1, "aria-label": "Totals", "aria-busy": isOutdated },
    ...processLines(),
    reply && tiles(reply),
    ...(reply?.partial ?? []).map(ui.gapNote),
  );
}

/**
 * Says how much of the selection a view of code leaves out, as it is other users'.
 * @param {import("./api.js").Samples} shown
 */
export function othersNote(shown) {
  const totals = ui.useTotals().reply;
  if (context.config.sees_all || !totals || allSamples(shown) >= 0.9 * allSamples(totals))
    return null;
  const part = allSamples(shown) === 0 ? "These samples" : "Some of these samples";
  return ui.note(
    `${part} are of other users' processes. Only a process's owner and root may see its code.`,
  );
}
