// Cards, tiles and tables.

import { html } from "./dom.js";
import { count } from "./format.js";
import { link, setting } from "./state.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} id @param {string} title @param {Child[]} controls @param {Child[]} body */
export function card(id, title, controls, ...body) {
  const heading = html("div", { class: "bar" }, html("h2", {}, title), ...controls);
  return html("section", { id, class: "card", "aria-label": title }, heading, ...body);
}

/** @param {Child[]} children */
export function muted(...children) {
  return html("span", { class: "muted" }, ...children);
}

/** @param {string} text */
export function empty(text) {
  return html("p", { class: "empty" }, text);
}

/**
 * A name from another program, kept from reordering the text around it.
 * @param {string} text
 */
export function name(text) {
  return html("span", { class: "name", title: text }, text);
}

/**
 * A function's name. A long C++ one is cut to its class and method, and is whole in the tooltip.
 * @param {string} text
 */
export function functionName(text) {
  let bare = text;
  for (let depth = 0; depth < 16; depth++) {
    bare = bare.replace(/<[^<>()]*>|\([^<>()]*\)/g, "");
  }
  const method =
    text.length > 32 && /(?:^|[ :])(\w+::~?\w+)(?: const)?(?: \[clone .*)?$/.exec(bare);
  return html("span", { class: "name", title: text }, method ? method[1] : text);
}

/** @param {string} label @param {string} value @param {string} note */
export function tile(label, value, note) {
  return html("div", { class: "tile" }, label, html("strong", {}, value), html("small", {}, note));
}

/**
 * A row of links, of which one is current.
 * @param {string} label @param {string} key @param {string | null} current
 * @param {[string | null, string][]} options Each a value and its text.
 */
export function choices(label, key, current, options) {
  const links = options.map(([value, text]) =>
    link({ [key]: value }, { "aria-current": value === current && "true" }, text),
  );
  return html("nav", { class: "choices", "aria-label": label }, ...links);
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [style] "text", or "long" for text that may be cut short. Else a number.
 * @property {string} [help]
 * @property {string} [sort] The API's key, for a column that can be sorted by.
 * @property {boolean} [ascending]
 * @property {boolean} [hidden]
 */

/**
 * The order that the address asks of table `id`, if it is one of `keys`, and else the first.
 * @param {string} id @param {string[]} keys
 */
export function chosenSort(id, keys) {
  return keys.find((key) => key === setting(`${id}.sort`)) ?? keys[0];
}

/** @template Row @param {string} id @param {Column<Row>} column @param {string} [sort] */
function heading(id, column, sort) {
  const direction = column.ascending ? "ascending" : "descending";
  const sorted = column.sort && column.sort === sort && direction;
  return html(
    "th",
    { scope: "col", class: column.style, title: column.help, "aria-sort": sorted },
    column.sort ? link({ [`${id}.sort`]: column.sort }, {}, column.title) : column.title,
  );
}

/**
 * @template Row
 * @param {string} id @param {Column<Row>[]} columns @param {Row[]} rows
 * @param {{sort?: string, isChosen?: (row: Row) => boolean}} options
 */
export function table(id, columns, rows, { sort, isChosen } = {}) {
  const shown = columns.filter((column) => !column.hidden);
  const head = html("tr", {}, ...shown.map((column) => heading(id, column, sort)));
  const body = rows.map((row) =>
    html(
      "tr",
      { class: isChosen?.(row) && "chosen" },
      ...shown.map((column) => html("td", { class: column.style }, column.cell(row))),
    ),
  );
  const element = html("table", {}, html("thead", {}, head), html("tbody", {}, ...body));
  return html("div", { class: "scroll" }, element);
}

export const LIMIT_MAX = 10000;

/**
 * How many rows table `id` is to show.
 * @param {string} id @param {number} usual
 */
export function chosenLimit(id, usual) {
  return Math.min(Number(setting(`${id}.rows`)) || usual, LIMIT_MAX);
}

/**
 * Says that a table is cut short, and offers more.
 * @param {string} id @param {number} shown @param {number} matched
 */
export function more(id, shown, matched) {
  const offer = link({ [`${id}.rows`]: 4 * shown }, { "data-key": `${id}.rows` }, "Show more");
  const note = `${count(shown)} of ${count(matched)}. `;
  return shown < matched && html("p", { class: "muted" }, note, shown < LIMIT_MAX && offer);
}
