// The one selection that governs the page, and the base that it may be compared with, as the API's
// parameters. A range that ends now is pinned to `clock`, so every part covers the same time, and
// pausing is only stopping that clock.

import { setting } from "./state.js";

/** @typedef {{since: number, until: number}} Range */
/** @typedef {"" | "base_"} Side */

/** From the last replies of /v1/status and /config. app.js sets it. */
export const context = {
  /** @type {import("./api.js").Config} */
  config: { files: [], base_files: [], formats: [], sees_all: false },
  isReplay: false,
  /** The range of all history. */
  clock: { since: 0, until: 0 },
};

/** @type {Record<string, string>} */
export const FILTERS = {
  comm: "Program",
  unit: "Unit",
  container: "Container",
  pod: "Pod",
  cgroup: "Cgroup",
  uid: "User",
  thread: "Thread",
  pid: "Process",
};

/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5, M: 26298e5, y: 315576e5 };
const LENGTH = new RegExp(`^[1-9]\\d{0,5}(${Object.keys(UNIT_MS).join("|")})$`);
const TIME = /^\d{1,14}$/;

/** @type {Record<string, RegExp>} */
const FORMS = {
  window: new RegExp(`^all$|${LENGTH.source}`),
  shift: new RegExp(`^0$|${LENGTH.source}`),
  since: TIME,
  until: TIME,
  run: TIME,
  uid: /^\d{1,10}$/,
  pid: /^\d{1,9}(,\d{1,9})*$/,
};

/** @param {string} name A setting's value, or null if FORMS refuses it. */
function valid(name) {
  const value = setting(name);
  return value !== null && FORMS[name.replace("base_", "")]?.test(value) === false ? null : value;
}

/** The names of the settings that are being ignored. */
export function invalidSettings() {
  const names = Object.keys(FORMS).flatMap((name) => [name, `base_${name}`]);
  return names.filter((name) => setting(name) !== valid(name));
}

/** @param {string} text Such as "10m". */
function lengthMs(text) {
  return parseInt(text) * (UNIT_MS[text.replace(/^\d+/, "")] ?? 0);
}

/** @param {Side} side */
export function hasOwnTimes(side) {
  return valid(`${side}since`) !== null || valid(`${side}until`) !== null;
}

/** The window that is chosen, or null for a fixed range. */
export function chosenWindow() {
  if (hasOwnTimes("")) return null;
  return valid("window") ?? (context.isReplay ? "all" : "1m");
}

/** @param {Side} side @returns {Range} */
function ownTimes(side) {
  const since = Number(valid(`${side}since`) ?? 0);
  const until = Number(valid(`${side}until`) ?? Infinity);
  const isOfBaseFiles = side && context.config.base_files.length > 0;
  const last = isOfBaseFiles ? 1e13 : Math.max(context.clock.until, since + 1);
  return { since, until: Math.min(until, last) };
}

/** @returns {Range} */
export function range() {
  const window = chosenWindow();
  const { until } = context.clock;
  if (window === null) return ownTimes("");
  return { since: window === "all" ? 0 : Math.max(until - lengthMs(window), 0), until };
}

/** @param {Side} side The filters that the address gives, by the API's names without a prefix. */
export function filters(side) {
  const names = [...Object.keys(FILTERS), "run"].filter((name) => valid(side + name) !== null);
  return Object.fromEntries(names.map((name) => [name, String(valid(side + name))]));
}

/** @returns {import("./data.js").Parameters} */
export function selection() {
  return { ...filters(""), ...range() };
}

export function isComparing() {
  return (setting("compare") ?? (context.config.base_files.length > 0 ? "on" : "off")) === "on";
}

/**
 * How much earlier than the selection the base is: "0", a length, or null for just before it.
 * Where the base has other processes or files, the same time is the natural one.
 */
export function chosenShift() {
  const isOther = Object.keys(filters("base_")).length > 0 || context.config.base_files.length > 0;
  return valid("base_shift") ?? (isOther ? "0" : null);
}

/** @returns {Range} */
export function baseRange() {
  if (hasOwnTimes("base_") || context.config.base_files.length > 0) return ownTimes("base_");
  const shift = chosenShift();
  const { since, until } = range();
  const by = shift === null ? until - Math.max(since, context.clock.since) : lengthMs(shift);
  return { since: Math.max(since - by, 0), until: Math.max(until - by, 1) };
}

/** The filters that hold for the base: as in the API, the selection's where it has none. */
export function baseFilters() {
  const { thread, ...processes } = filters("");
  const { thread: ownThread = thread, ...own } = filters("base_");
  return { ...(Object.keys(own).length > 0 ? own : processes), thread: ownThread };
}

/** @returns {import("./data.js").Parameters} */
export function baseSelection() {
  const entries = Object.entries({ ...filters("base_"), ...baseRange() });
  return Object.fromEntries(entries.map(([name, value]) => [`base_${name}`, value]));
}

/** @param {Side} side @param {Range | null} times @returns {import("./state.js").Changes} */
export function setTimes(side, times) {
  return {
    [side ? "base_shift" : "window"]: null,
    [`${side}since`]: times && Math.round(times.since),
    [`${side}until`]: times && Math.round(times.until),
  };
}

/** @returns {import("./api.js").Label | null} */
export function chosenFunction() {
  const name = setting("function");
  if (name === null) return null;
  return { name: name || null, module: setting("module") || null, offset: setting("offset") };
}

/** @param {import("./api.js").Label | null} label @returns {import("./state.js").Changes} */
export function chooseFunction(label) {
  return {
    view: null,
    function: label && (label.name ?? ""),
    module: label && (label.module ?? ""),
    offset: label?.offset ?? null,
    line: null,
    ...(label ? {} : { around: null }),
  };
}

/** @param {string} key For its name. @param {import("./api.js").Label} label */
export function functionParameters(key, { name, module, offset }) {
  return { [key]: name ?? "", module: module ?? "", offset };
}
