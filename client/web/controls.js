// The controls of the selection and of its base: the range, the filters, and their timelines.

import { request, urlOf, use } from "./data.js";
import { html, mount } from "./dom.js";
import { day, moment, timeOfDay } from "./format.js";
import * as chosen from "./selection.js";
import { go, link } from "./state.js";
import { Timeline, assignColors, layersOf } from "./timeline.js";
import * as ui from "./widgets.js";

/** @typedef {import("./selection.js").Side} Side */
/** @typedef {import("./data.js").Slot<import("./api.js").History>} HistorySlot */

const PROGRAMS = 7;
const WINDOWS = ["10s", "1m", "10m", "1h", "1d", "7d", "all"];

/** @type {[string | null, string][]} */
const SHIFTS = [
  [null, "Just before"],
  ["1d", "A day before"],
  ["7d", "A week before"],
  ["0", "The same time"],
];

// The chart of all history is asked for again when it has grown by this part.
const OVERVIEW_GROWTH = 0.005;

const detail = new Timeline("The chosen range", "tall", (range) => go(chosen.setTimes("", range)));
const overview = new Timeline("All history", "short", (range) => go(chosen.setTimes("", range)));
const baseOverview = new Timeline("All history, for the base", "short base", (range) =>
  go(chosen.setTimes("base_", range)),
);
let overviewUntil = 0;

/** @type {Set<string>} The ids of the forms that are unfolded. */
const openForms = new Set();
/** @type {Map<string, string>} By side. */
const filterKinds = new Map();

/** @param {string} slot @param {import("./data.js").Parameters} parameters @returns {HistorySlot} */
function useHistory(slot, parameters) {
  return use(slot, "v1/history", { ...parameters, by: "comm", limit: PROGRAMS });
}

/** @param {string} slot @param {import("./data.js").Parameters} filters */
function useAllHistory(slot, filters) {
  const { since, until } = chosen.context.clock;
  if (Math.abs(until - overviewUntil) > (until - since) * OVERVIEW_GROWTH) overviewUntil = until;
  return useHistory(slot, { ...filters, since: 0, until: overviewUntil });
}

/** The history of the selection. */
export function useRangeHistory() {
  if (chosen.chosenWindow() === "all") return useAllHistory("overview", chosen.filters(""));
  return useHistory("history", chosen.selection());
}

/** @param {Side} side @param {import("./selection.js").Range} range */
function rangeForm(side, range) {
  /** @param {string} name @param {string} label @param {number} time */
  const input = (name, label, time) => {
    const value = `${day(time)}T${timeOfDay(time)}`;
    const attributes = { name, type: "datetime-local", step: 1, required: true, value };
    return html("label", {}, label, html("input", attributes));
  };
  const { clock } = chosen.context;
  return html(
    "form",
    {
      id: `${side}times`,
      "data-form": "times",
      "data-side": side,
      class: "bar",
      hidden: !openForms.has(`${side}times`),
    },
    input("since", "From ", Math.max(range.since, Math.min(clock.since, range.until))),
    input("until", "to ", range.until),
    html("button", {}, "Show"),
  );
}

/** @param {Side} side */
function filterForm(side) {
  const id = `${side}filters`;
  const isOpen = openForms.has(id);
  const by = filterKinds.get(side) ?? "comm";
  const parameters = { ...chosen.range(), by, limit: 200 };
  /** @type {import("./api.js").Group[]} */
  const groups =
    (isOpen && by !== "pid" && use(`${id} ${by}`, "v1/groups", parameters).reply?.groups) || [];
  const kinds = Object.entries(chosen.FILTERS).map(([value, text]) =>
    html("option", { value, selected: value === by }, text),
  );
  return html(
    "form",
    { id, "data-form": "filter", "data-side": side, class: "bar", hidden: !isOpen },
    html("select", { name: "kind", "aria-label": "What to filter by" }, ...kinds),
    html("input", {
      name: "value",
      list: `${id}-values`,
      required: true,
      "aria-label": "Its name or number",
      autocomplete: "off",
    }),
    html(
      "datalist",
      { id: `${id}-values` },
      ...groups.map(({ name }) => name && html("option", { value: name })),
    ),
    html("button", {}, "Add"),
  );
}

/** @param {string} id @param {string} text */
function opener(id, text) {
  const attributes = { type: "button", "data-opens": id, "data-key": id, "aria-controls": id };
  return html("button", { ...attributes, "aria-expanded": String(openForms.has(id)) }, text);
}

/** @param {string} id */
export function toggleForm(id) {
  if (!openForms.delete(id)) openForms.add(id);
}

/** @param {HTMLFormElement} form */
export function noteFilterKind(form) {
  filterKinds.set(form.dataset.side ?? "", String(new FormData(form).get("kind")));
}

/**
 * The changes that a form asks for, or what is wrong with it.
 * @param {HTMLFormElement} form @returns {Promise<import("./state.js").Changes | string>}
 */
async function readForm(form) {
  const side = form.dataset.side ? "base_" : "";
  const fields = Object.fromEntries(
    [...new FormData(form)].map(([name, text]) => [name, String(text)]),
  );
  if (form.dataset.form === "times") {
    const [since, until] = [fields.since, fields.until].map((text) => new Date(text).getTime());
    return since >= 0 && since < until
      ? chosen.setTimes(side, { since, until })
      : "The range must end after it starts.";
  }
  const { kind } = fields;
  const value = fields.value.trim();
  if (kind === "pid") {
    const pids = value.split(/[\s,]+/);
    return pids.every((pid) => /^\d{1,9}$/.test(pid))
      ? { [`${side}pid`]: pids.join(), [`${side}run`]: null }
      : "A pid is a number.";
  }
  if (kind !== "uid" || /^\d+$/.test(value)) return { [side + kind]: value };
  const { users } = await request(urlOf("users", { users: value }), (response) => response.json());
  return users.length > 0 ? { [`${side}uid`]: users[0].uid } : "There is no such user.";
}

/** @param {HTMLFormElement} form */
export async function submitForm(form) {
  const outcome = await readForm(form).catch((error) => String(error.message));
  const input = /** @type {HTMLInputElement} */ ([...form.querySelectorAll("input")].pop());
  if (typeof outcome === "string") {
    input.setCustomValidity(outcome);
    input.reportValidity();
    form.addEventListener("input", () => input.setCustomValidity(""), { once: true });
    return;
  }
  openForms.delete(form.id);
  /** @type {HTMLElement | null} */ (document.querySelector(`[data-opens="${form.id}"]`))?.focus();
  go(outcome);
  dispatchEvent(new Event("amend"));
}

/** @param {Side} side */
function chips(side) {
  const { run, ...filters } = chosen.filters(side);
  const spellUser = ui.useUserNames(`${side}user`, [filters.uid]);
  /** @type {Record<string, (value: string) => string>} */
  const spellings = {
    uid: spellUser,
    cgroup: (path) => path.replace(/\/\.$/, " alone"),
    pid: (pid) => (run ? `${pid}, from ${moment(Number(run))}` : pid),
  };
  if (run && !filters.pid) filters.pid = "any";
  return Object.entries(filters).map(([kind, value]) => {
    const text = value ? (spellings[kind]?.(value) ?? value) : "[none]";
    const changes = { [side + kind]: null, ...(kind === "pid" && { [`${side}run`]: null }) };
    const attributes = {
      class: "chip",
      "aria-label": `Remove the filter: ${chosen.FILTERS[kind]} ${text}`,
    };
    return link(changes, attributes, ui.muted(`${chosen.FILTERS[kind]} `), ui.name(text));
  });
}

/** @param {import("./api.js").History} history */
function legend(history) {
  const entries = layersOf(history).map(({ name, style }) => {
    const swatch = html("i", { class: `swatch ${style}` });
    if (style === "others") return html("span", {}, swatch, "others");
    return link(
      { comm: name ?? "" },
      { "data-key": `legend ${name}` },
      swatch,
      ui.name(name ?? "[unknown]"),
    );
  });
  return html("div", { class: "legend" }, ...entries);
}

/**
 * @param {Timeline} timeline @param {HistorySlot} slot @param {string} id
 * @param {import("./selection.js").Range | null} marked Null to show the reply's own range.
 */
function chart(timeline, { reply, isOutdated }, id, marked) {
  const own = reply && { since: reply.since_ms, until: reply.until_ms };
  if (reply && own) timeline.show(reply, marked ? chosen.context.clock : own, marked);
  return html("div", { id, "aria-busy": isOutdated }, mount(timeline.element));
}

function selectionTitle() {
  const { config, isReplay } = chosen.context;
  if (config.files.length > 0) return ui.name(config.files.join(" + "));
  return isReplay ? "Recording" : "This machine";
}

export function selectionCard() {
  const window = chosen.chosenWindow();
  const history = useRangeHistory();
  const all = useAllHistory("overview", chosen.filters(""));
  const isComparing = chosen.isComparing();
  assignColors([history.reply, all.reply, isComparing ? useBaseHistory().reply : null]);
  const windows = (chosen.context.isReplay ? ["all"] : WINDOWS).map((value) => {
    const changes = { ...chosen.setTimes("", null), window: value };
    return /** @type {[import("./state.js").Changes, string, boolean]} */ ([
      changes,
      value === "all" ? "All" : value,
      value === window,
    ]);
  });
  return ui.card(
    "selection",
    selectionTitle(),
    [
      html("div", { class: "chips" }, ...chips(""), opener("filters", "Filter…")),
      ui.choices("Range", windows),
      opener("times", "From, to…"),
      link(
        { compare: isComparing ? "off" : "on", view: null },
        { class: "button", "aria-current": isComparing, "data-key": "compare" },
        "Compare",
      ),
    ],
    filterForm(""),
    rangeForm("", chosen.range()),
    chart(detail, history, "timeline", null),
    history.reply && legend(history.reply),
    window !== "all" && chart(overview, all, "overview", chosen.range()),
  );
}

function useBaseHistory() {
  const hasOwnFilters = Object.keys(chosen.filters("base_")).length > 0;
  if (hasOwnFilters) return useAllHistory("base overview", chosen.baseFilters());
  return useAllHistory("overview", chosen.filters(""));
}

export function baseCard() {
  const files = chosen.context.config.base_files;
  const shift = chosen.hasOwnTimes("base_") ? undefined : chosen.chosenShift();
  const own = chips("base_");
  const shifts = SHIFTS.map(([value, text]) => {
    const { since, until } = chosen.range();
    const length = `${Math.ceil((until - Math.max(since, chosen.context.clock.since)) / 1000)}s`;
    const changes = {
      ...chosen.setTimes("base_", null),
      base_shift: value ?? (own.length > 0 ? length : null),
    };
    return /** @type {[import("./state.js").Changes, string, boolean]} */ ([
      changes,
      text,
      value === shift || length === shift,
    ]);
  });
  return ui.card(
    "base",
    files.length > 0 ? ui.name(`Compared with ${files.join(" + ")}`) : "Compared with",
    [
      html(
        "div",
        { class: "chips" },
        ...own,
        own.length === 0 && ui.muted("the same processes"),
        opener("base_filters", "Others…"),
      ),
      files.length === 0 && ui.choices("The base's range", shifts),
      files.length === 0 && opener("base_times", "From, to…"),
    ],
    filterForm("base_"),
    files.length === 0 && rangeForm("base_", chosen.baseRange()),
    files.length === 0 &&
      chart(baseOverview, useBaseHistory(), "base-overview", chosen.baseRange()),
  );
}
