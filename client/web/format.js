// Numbers, times and names as text, spelt as perfctl spells them (output/show.c). What was not
// measured is null, and reads as a dash.

/** @typedef {number | null | undefined} Figure */

export const DASH = "-";

/** @param {Figure} value @returns {value is number} */
export function isKnown(value) {
  return typeof value === "number" && Number.isFinite(value);
}

/** @param {Figure} part @param {Figure} total */
export function ratio(part, total) {
  return isKnown(part) && total ? part / total : null;
}

/** @param {{samples: Figure, kernel_samples: Figure}} counts */
export function allSamples(counts) {
  return (counts.samples ?? 0) + (counts.kernel_samples ?? 0);
}

/**
 * Like toFixed(), but an exact half goes to the even digit, as in C.
 * @param {number} value @param {number} digits
 */
function fixed(value, digits) {
  const halves = value * 2 * 10 ** digits;
  const isTie = Number.isInteger(value * 2 ** (digits + 1)) && Math.abs(halves) % 4 === 1;
  return (isTie ? Math.trunc(halves / 2) / 10 ** digits : value).toFixed(digits);
}

/** @param {number} value @param {string[]} units Each a thousand of the one before. */
function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  if (value >= 99.95 || (unit === 0 && Number.isInteger(value)))
    return fixed(value, 0) + units[unit];
  return fixed(value, value >= 9.995 ? 1 : 2) + units[unit];
}

/** @param {Figure} value */
export function count(value) {
  if (!isKnown(value)) return DASH;
  return value < 99999.5 ? fixed(value, 0) : scaled(value, ["", "k", "M", "G", "T", "P", "E"]);
}

/**
 * A count with the words that follow it: "1 sample" or "2 samples".
 * @param {Figure} value @param {string} one
 */
export function counted(value, one, many = `${one}s`) {
  return `${count(value)} ${count(value) === "1" ? one : many}`;
}

/** @param {Figure} part @param {Figure} whole */
export function percent(part, whole = 1) {
  const value = isKnown(part) ? ratio(100 * part, whole) : null;
  return value === null ? DASH : `${fixed(value, value >= 99.95 ? 0 : 1)}%`;
}

/** @param {Figure} share @param {Figure} base */
export function points(share, base) {
  if (!isKnown(share) || !isKnown(base)) return DASH;
  if (Math.abs(share - base) < 0.0005) return "0.0";
  return (share > base ? "+" : "") + fixed(100 * (share - base), 1);
}

/** @param {number} value */
function twoDigits(value) {
  return String(Math.floor(value)).padStart(2, "0");
}

/** @param {Figure} ns */
export function duration(ns) {
  if (!isKnown(ns)) return DASH;
  const s = Math.floor(ns / 1e9);
  if (s >= 86400) return `${Math.floor(s / 86400)}d${twoDigits((s % 86400) / 3600)}h`;
  if (s >= 3600) return `${Math.floor(s / 3600)}h${twoDigits((s % 3600) / 60)}m`;
  if (s >= 60) return `${Math.floor(s / 60)}m${twoDigits(s % 60)}s`;
  return ns === 0 ? "0s" : scaled(ns, ["ns", "us", "ms", "s"]);
}

/** @param {number} ms */
export function day(ms) {
  const date = new Date(ms);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}

/** @param {number} ms */
export function timeOfDay(ms) {
  const date = new Date(ms);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/** @param {number} ms */
export function moment(ms) {
  return `${day(ms)} ${timeOfDay(ms)}`;
}

/** @param {number} since @param {number} until */
export function period(since, until) {
  return `${moment(since)} to ${day(since) === day(until) ? timeOfDay(until) : moment(until)}`;
}

/** @param {import("./api.js").Label} label */
export function functionName({ name, offset }) {
  return `${name ?? "[unknown]"}${offset ? `@${offset}` : ""}`;
}

/** @param {import("./api.js").Label} label What tells it from every other function. */
export function functionKey({ name, module, offset }) {
  return JSON.stringify([name ?? "", module ?? "", offset ?? ""]);
}

/**
 * A C++ or Rust name without its return type and what stands in its brackets.
 * @param {string} name
 */
export function abbreviate(name) {
  if (!name.includes("::")) return name;
  let bare = "";
  let depth = 0;
  for (const character of name.replaceAll("(anonymous namespace)::", "")) {
    if (">)".includes(character)) depth--;
    if (depth === 0) bare += character;
    if ("<(".includes(character)) depth++;
    // Brackets that do not pair up are those of an operator.
    if (depth < 0) return name;
  }
  if (depth > 0 || bare.startsWith("<")) return name;
  return /(?:^| )([^ (]+)\(\)(?: const)?(?: \[clone [^\]]*\])*$/.exec(bare)?.[1] ?? bare;
}
