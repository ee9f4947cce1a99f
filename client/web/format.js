// Numbers as text. What was not measured is null, and reads as a dash.

/** @typedef {number | null} Measure */

const DASH = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Measure} part @param {Measure} total @returns {Measure} */
export function ratio(part, total) {
  return part === null || !total ? null : part / total;
}

/** @param {Measure} value */
export function count(value) {
  return value === null ? DASH : (value < 100000 ? whole : compact).format(value);
}

/** @param {Measure} share */
export function percent(share) {
  return share === null ? DASH : `${(100 * share).toFixed(share >= 0.9995 ? 0 : 1)}%`;
}

/** @type {[string, number][]} */
const TIME_UNITS = [
  ["h", 3600e9],
  ["min", 60e9],
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
];

/** @param {Measure} ns */
export function duration(ns) {
  if (ns === null) return DASH;
  const [unit, size] = TIME_UNITS.find(([, size]) => ns >= size) ?? [ns ? "ns" : "s", 1];
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

/** @param {number} ms */
export function timeOfDay(ms) {
  return new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });
}
