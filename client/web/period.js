// The window of time that both pages cover, and the figures that depend on it.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count, duration, percent, ratio } from "./format.js";
import { branchTiles } from "./mix.js";
import { setting } from "./state.js";
import { choices, tile } from "./widgets.js";

/** @typedef {import("./api.js").Status} Status */

/** @type {[string, string][]} */
const WINDOWS = [
  ["10s", "10 s"],
  ["1m", "1 min"],
  ["10m", "10 min"],
  ["1h", "1 h"],
  ["all", "All"],
];

/** @param {Status} status */
export function chosenWindow(status) {
  return status.replay ? "all" : (setting("window") ?? "1m");
}

/** @param {Status} status */
export function windowChoices(status) {
  return !status.replay && choices("Window", "window", chosenWindow(status), WINDOWS);
}

/**
 * @param {Status} status @param {string} path
 * @returns {Promise<import("./api.js").History | null>}
 */
export async function getHistory(status, path) {
  const window = chosenWindow(status);
  return status.replay ? null : get(path, { window: window === "all" ? "1h" : window });
}

/**
 * CPU use as a rate within a window, and else as a time.
 * @param {Status} status @param {number} ns @param {number} windowMs
 */
export function cpuUse(status, ns, windowMs) {
  return chosenWindow(status) === "all" ? duration(ns) : percent(ratio(ns / 1e6, windowMs));
}

/**
 * @param {Status} status
 * @param {import("./api.js").Samples & {cpu_ns: number, window_ms: number}} counts
 * @param {import("./api.js").Branches} branches
 */
export function tiles(status, counts, branches) {
  const samples = counts.samples + counts.kernel_samples;
  const meaning = chosenWindow(status) === "all" ? "in all" : "100% is one CPU";
  return html(
    "div",
    { class: "tiles" },
    tile("CPU", cpuUse(status, counts.cpu_ns, counts.window_ms), meaning),
    tile(
      "Samples",
      count(samples),
      `${percent(ratio(counts.kernel_samples, samples))} in the kernel`,
    ),
    ...branchTiles(branches),
  );
}
