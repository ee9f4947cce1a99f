// CPU use over time, stacked by program. Dragging over it, or Shift and the arrows, choose a range.

import { html, svg, update } from "./dom.js";
import { allSamples, count, day, moment, percent, period, timeOfDay } from "./format.js";

/** @typedef {import("./api.js").History} History */
/** @typedef {import("./selection.js").Range} Range */
/** @typedef {{name: string | null, style: string, values: number[]}} Layer */

const N_COLORS = 10;
const HELP = "Drag to choose a range. By keyboard: the arrows move, Shift extends, Enter chooses.";
const KEY_STEPS = 60;
const DRAG_MIN_PX = 4;
const TICK_PX = 110;
const TICKS_S = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
];

/** @type {Map<string | null, number>} A program has one colour in every chart, and keeps it. */
const colors = new Map();

/** @param {(History | null)[]} histories All that are shown. Earlier ones get colours first. */
export function assignColors(histories) {
  const all = histories.flatMap((history) => history?.groups.map(({ name }) => name) ?? []);
  const names = [...new Set(all)].slice(0, N_COLORS);
  for (const name of colors.keys()) {
    if (!names.includes(name)) colors.delete(name);
  }
  for (const name of names.filter((candidate) => !colors.has(candidate))) {
    const taken = [...colors.values()];
    colors.set(name, [...Array(N_COLORS).keys()].find((color) => !taken.includes(color)) ?? 0);
  }
}

/** @param {History} history Whether it has CPU time, and not only samples. */
function isTimed({ points }) {
  return points.some((point) => point.cpu_ns !== null);
}

/**
 * Each program's use at each point, in CPUs or else in samples a second; then all others'.
 * @param {History} history @returns {Layer[]}
 */
export function layersOf(history) {
  const { points, groups, step_ms: step } = history;
  const timed = isTimed(history);
  /** @param {number | null} amount @param {number} index */
  const rate = (amount, index) =>
    ((amount ?? 0) * (timed ? 1e-6 : 1e3)) / (points[index].sampled_ms || step);

  const layers = groups
    .filter(({ name }) => colors.has(name))
    .map(({ name, cpu_ns: times, samples }) => ({
      name,
      style: `program-${colors.get(name)}`,
      values: (timed ? times : samples).map(rate),
    }));
  const others = points.map((point, index) => {
    const whole = rate(timed ? point.cpu_ns : allSamples(point), index);
    return Math.max(
      layers.reduce((rest, { values }) => rest - values[index], whole),
      0,
    );
  });
  const hasOthers = others.some((value) => value > 1e-6);
  return hasOthers ? [...layers, { name: null, style: "others", values: others }] : layers;
}

/** @param {number} peak @returns {number} The least round number that about reaches it. */
function roundUp(peak) {
  const unit = 10 ** Math.floor(Math.log10(peak || 1));
  return unit * ([1, 1.2, 1.5, 2, 3, 4, 5, 6, 8].find((n) => n * unit >= peak * 0.99) ?? 10);
}

/** @param {Range} domain @param {number} n At most so many round local times. */
function ticksIn({ since, until }, n) {
  const length = (until - since) / 1000;
  const step =
    1000 * (TICKS_S.find((s) => length / s <= n) ?? 86400 * Math.ceil(length / n / 86400));
  const shift = (/** @type {number} */ time) => new Date(time).getTimezoneOffset() * 60e3;
  const ticks = [];
  for (let local = Math.ceil((since - shift(since)) / step) * step; ; local += step) {
    const time = local + shift(local + shift(since));
    if (time >= until) return ticks;
    const clock = timeOfDay(time);
    ticks.push({
      time,
      text: clock === "00:00:00" ? day(time) : clock.slice(0, step < 60e3 ? 8 : 5),
    });
  }
}

export class Timeline {
  /** @param {string} label @param {string} style @param {(range: Range) => void} onChoose */
  constructor(label, style, onChoose) {
    this.onChoose = onChoose;
    /** @type {{history: History, layers: Layer[], domain: Range, marked: Range | null} | null} */
    this.shown = null;
    /** @type {{anchor: number, cursor: number} | null} Times. They are equal until it extends. */
    this.draft = null;
    this.pressedAt = NaN;

    const attributes = { class: "plot", tabindex: 0, role: "application", "data-key": label };
    this.plot = html("div", { ...attributes, "aria-label": `${label}. ${HELP}` });
    this.scale = html("div", { class: "scale" });
    this.axis = html("div", { class: "ticks" });
    this.readout = html("p", { class: "readout", "aria-live": "polite" });
    this.element = html(
      "div",
      { class: `timeline ${style}` },
      this.scale,
      this.plot,
      this.axis,
      this.readout,
    );
    this.listen();
  }

  listen() {
    const { plot } = this;
    new ResizeObserver(() => this.draw()).observe(plot);
    plot.addEventListener("keydown", (event) => this.press(event));
    plot.addEventListener("blur", () => this.setDraft(null));
    plot.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      plot.setPointerCapture(event.pointerId);
      this.pressedAt = event.clientX;
      this.setDraft({ anchor: this.timeAt(event), cursor: this.timeAt(event) });
    });
    plot.addEventListener("pointermove", (event) => {
      const cursor = this.timeAt(event);
      const isDragging = this.draft && !Number.isNaN(this.pressedAt);
      this.setDraft({ anchor: isDragging && this.draft ? this.draft.anchor : cursor, cursor });
    });
    plot.addEventListener("pointerup", (event) => {
      if (Math.abs(event.clientX - this.pressedAt) >= DRAG_MIN_PX) this.choose();
      this.pressedAt = NaN;
    });
    for (const type of ["pointerleave", "pointercancel"]) {
      plot.addEventListener(type, () => {
        this.pressedAt = NaN;
        this.setDraft(null);
      });
    }
  }

  /** @param {History} history @param {Range} domain @param {Range | null} marked */
  show(history, domain, marked) {
    this.shown = { history, layers: layersOf(history), domain, marked };
    this.draw();
  }

  /** @param {MouseEvent} event */
  timeAt({ clientX }) {
    const { since, until } = this.shown?.domain ?? { since: 0, until: 0 };
    const box = this.plot.getBoundingClientRect();
    return since + Math.min(Math.max((clientX - box.left) / box.width, 0), 1) * (until - since);
  }

  /** @param {Timeline["draft"]} draft */
  setDraft(draft) {
    this.draft = draft;
    this.draw();
  }

  /** @returns {Range | null} The draft, in whole seconds or, on a long axis, in whole minutes. */
  draftRange() {
    if (!this.draft || !this.shown) return null;
    const { anchor, cursor } = this.draft;
    const unit = this.shown.history.step_ms >= 60e3 ? 60e3 : 1e3;
    const since = Math.round(Math.min(anchor, cursor) / unit) * unit;
    const until = Math.round(Math.max(anchor, cursor) / unit) * unit;
    return { since, until: Math.max(until, since + unit) };
  }

  choose() {
    const range = this.draftRange();
    this.setDraft(null);
    if (range) this.onChoose(range);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.shown || event.altKey || event.ctrlKey || event.metaKey) return;
    const { since, until } = this.shown.domain;
    const step = Math.max((until - since) / KEY_STEPS, 1000);
    const { anchor, cursor } = this.draft ?? { anchor: until, cursor: until };
    /** @type {Record<string, number>} */
    const targets = {
      ArrowLeft: cursor - step,
      ArrowRight: cursor + step,
      Home: since,
      End: until,
    };
    if (event.key in targets) {
      const moved = Math.min(Math.max(targets[event.key], since), until);
      this.setDraft({ anchor: event.shiftKey ? anchor : moved, cursor: moved });
    } else if (event.key === "Enter" && anchor !== cursor) this.choose();
    else if (event.key === "Escape") this.setDraft(null);
    else return;
    event.preventDefault();
  }

  /** @param {number} time @returns {number} From 0 to 1,000 within the domain. */
  x(time) {
    const { since, until } = this.shown?.domain ?? { since: 0, until: 1 };
    return (1000 * (time - since)) / Math.max(until - since, 1);
  }

  /** @param {Range | null} range @param {string} style */
  band(range, style) {
    if (!range) return svg("g", {});
    const [left, right] = [Math.max(this.x(range.since), 0), Math.min(this.x(range.until), 1000)];
    const width = Math.max(right - left, 1.5);
    const isInside = right >= 0 && left <= 1000;
    const outside = `M0 0H${left}V1H0ZM${Math.max(right, 0)} 0H1000V1H${Math.max(right, 0)}Z`;
    return svg(
      "g",
      {},
      style === "marked" && svg("path", { class: "outside", d: outside }),
      isInside && svg("rect", { class: style, x: Math.min(left, 1000 - width), width, height: 1 }),
    );
  }

  /** @param {History} history @param {Layer[]} layers The top of the scale, and the areas. */
  areas({ points, step_ms: step }, layers) {
    let sums = points.map(() => 0);
    const tops = layers.map(({ values }) => (sums = sums.map((sum, index) => sum + values[index])));
    const peak = roundUp(Math.max(0, ...sums));
    const start = this.x(points[0]?.time_ms ?? 0).toFixed(1);
    const paths = tops.map((top, layer) => {
      const steps = points.map(
        ({ time_ms: time }, index) =>
          `V${(1 - top[index] / peak).toFixed(3)}H${this.x(time + step).toFixed(1)}`,
      );
      return svg("path", { class: layers[layer].style, d: `M${start} 1${steps.join("")}V1Z` });
    });
    const gaps = points
      .filter(({ samples }) => samples === null)
      .map(({ time_ms: time }) => `M${this.x(time)} 0H${this.x(time + step)}V1H${this.x(time)}Z`);
    return { peak, paths: [svg("path", { class: "gap", d: gaps.join("") }), ...paths.reverse()] };
  }

  /** @param {History} history @param {Layer[]} layers */
  describe(history, layers) {
    const range = this.draftRange();
    if (!this.draft || !range) return "";
    if (this.draft.anchor !== this.draft.cursor) return period(range.since, range.until);

    const { cursor } = this.draft;
    const index = history.points.filter(({ time_ms: time }) => time <= cursor).length - 1;
    const point = history.points[index];
    if (!point || point.samples === null) return `${moment(cursor)}: perfd was not sampling`;
    const parts = layers
      .filter(({ values }) => values[index] > 0)
      .map(({ name, style, values }) => {
        const amount = isTimed(history) ? percent(values[index]) : `${count(values[index])}/s`;
        return `${name ?? (style === "others" ? style : "[unknown]")} ${amount}`;
      });
    return `${moment(point.time_ms)}: ${parts.join(", ") || "idle"}`;
  }

  draw() {
    if (!this.shown) return;
    const { history, layers, domain, marked } = this.shown;
    const { peak, paths } = this.areas(history, layers);
    const { anchor = NaN, cursor = NaN } = this.draft ?? {};
    const draft = anchor === cursor ? { since: cursor, until: cursor } : this.draftRange();
    const frame = { viewBox: "0 0 1000 1", preserveAspectRatio: "none", "aria-hidden": "true" };
    update(
      this.plot,
      svg(
        "svg",
        frame,
        svg("g", {}, ...paths),
        this.band(marked, "marked"),
        this.band(draft, "draft"),
      ),
    );

    const top = isTimed(history) ? percent(peak) : `${count(peak)}/s`;
    update(this.scale, html("span", {}, top), html("span", {}, "0"));
    const labels = ticksIn(domain, Math.max(this.plot.clientWidth / TICK_PX, 2))
      .filter(({ time }) => Math.abs(this.x(time) - 500) < 500 - 34e3 / this.plot.clientWidth)
      .map(({ time, text }) => svg("text", { x: `${this.x(time) / 10}%`, y: 12 }, text));
    update(this.axis, svg("svg", { "aria-hidden": "true" }, ...labels));
    update(this.readout, this.describe(history, layers));
  }
}
