// The call graph around one function: its callers on the left, and its callees on the right.

import { html, svg } from "./dom.js";
import { count } from "./format.js";
import { link, setting } from "./state.js";
import { card, empty, functionName, muted } from "./widgets.js";

/** @typedef {import("./api.js").Call} Call */
/** @typedef {{name: string | null, module: string | null}} Place */
/** @typedef {Place & {count: number}} Neighbour */

const NEIGHBOURS_MAX = 7;
const ROW_HEIGHT = 40; // As .nodes in style.css.

/** @param {Place} place */
export function functionLabel(place) {
  return place.name ?? `(unnamed code${place.module ? ` in ${place.module}` : ""})`;
}

/**
 * The settings that choose a function.
 * @param {Place} place
 */
export function choose(place) {
  return { function: place.name, module: place.module };
}

/** @returns {Place | null} */
export function chosenFunction() {
  const place = { name: setting("function"), module: setting("module") };
  return place.name === null && place.module === null ? null : place;
}

/** @param {Place} a @param {Place | null} b */
export function isSameFunction(a, b) {
  return a.name === b?.name && a.module === b?.module;
}

/** @param {Call[]} calls @param {Place} focus */
function neighbours(calls, focus) {
  /** @type {Neighbour[]} */
  const callers = [];
  /** @type {Neighbour[]} */
  const callees = [];
  for (const call of calls) {
    const caller = { name: call.caller, module: call.caller_module, count: call.count };
    const callee = { name: call.callee, module: call.callee_module, count: call.count };
    if (isSameFunction(callee, focus)) callers.push(caller);
    if (isSameFunction(caller, focus)) callees.push(callee);
  }
  return { callers, callees };
}

/** @param {Neighbour[]} side @param {string} role */
function nodes(side, role) {
  const links = side.slice(0, NEIGHBOURS_MAX).map((neighbour) => {
    const label = functionLabel(neighbour);
    const attributes = { class: "node", "data-key": `${role} ${neighbour.module} ${label}` };
    return link(choose(neighbour), attributes, functionName(label), muted(count(neighbour.count)));
  });
  if (links.length === 0) return html("p", { class: "muted" }, `No ${role} seen`);
  return html("div", { class: `nodes ${role}` }, ...links);
}

/** @param {Neighbour[]} side @param {number} most @param {0 | 1} focusX */
function curves(side, most, focusX) {
  const shown = side.slice(0, NEIGHBOURS_MAX);
  const height = Math.max(1, shown.length) * ROW_HEIGHT;
  const paths = shown.map((neighbour, index) => {
    const y = (index + 0.5) * ROW_HEIGHT;
    return svg("path", {
      d: `M${focusX} ${height / 2} C.5 ${height / 2} .5 ${y} ${1 - focusX} ${y}`,
      "stroke-width": 1 + (13 * neighbour.count) / most,
    });
  });
  const frame = { height, viewBox: `0 0 1 ${height}`, preserveAspectRatio: "none" };
  return svg("svg", { ...frame, "aria-hidden": "true" }, ...paths);
}

/**
 * Where the graph starts: the function that makes the most calls to others, named if any is.
 * @param {Call[]} calls
 * @returns {Place}
 */
function busiestCaller(calls) {
  const totals = new Map();
  let best = { name: calls[0].caller, module: calls[0].caller_module, total: 0 };
  for (const { caller: name, caller_module: module, callee, count } of calls) {
    const key = `${module} ${name}`;
    const total = (totals.get(key) ?? 0) + (callee === name ? 0 : count);
    totals.set(key, total);
    if (name !== null && total > best.total) best = { name, module, total };
  }
  return best;
}

/** @param {Call[]} calls Most frequent first. */
export function graphCard(calls) {
  if (calls.length === 0) return card("calls", "Call graph", [], empty("No calls were sampled."));

  const focus = chosenFunction() ?? busiestCaller(calls);
  const { callers, callees } = neighbours(calls, focus);
  const most = Math.max(callers[0]?.count ?? 1, callees[0]?.count ?? 1);
  const graph = html(
    "div",
    { class: "graph" },
    nodes(callers, "callers"),
    curves(callers, most, 1),
    html("div", { class: "node focus" }, functionName(functionLabel(focus))),
    curves(callees, most, 0),
    nodes(callees, "callees"),
  );
  const note = `${callers.length} calling → this function → ${callees.length} called`;
  return card("calls", "Call graph", [muted(note)], html("div", { class: "scroll" }, graph));
}
