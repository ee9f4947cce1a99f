// Tables. perfd sorts and cuts the lists, so a table's order and length are settings in the address.

import { html, svg } from "./dom.js";
import { count, percent, ratio } from "./format.js";
import { choice, link, setting } from "./state.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [style] "text", or "long" for a name that may wrap. Else it is a number.
 * @property {string} [help]
 * @property {string} [sort] The API's key, for a column that can be sorted by.
 * @property {boolean} [ascending]
 * @property {boolean} [hidden]
 */

/** @typedef {{sort: string, reverse: "true" | null, limit: number}} Order */

const LIMIT_MAX = 10000;

/**
 * The API's parameters for table `id`.
 * @param {string} id @param {string[]} sorts The first is the usual one. @param {number} usualLimit
 * @returns {Order}
 */
export function chosenOrder(id, sorts, usualLimit) {
  const limit = Math.floor(Number(setting(`${id}.rows`)));
  return {
    sort: choice(`${id}.sort`, sorts),
    reverse: setting(`${id}.reverse`) === null ? null : "true",
    limit: limit > 0 ? Math.min(limit, LIMIT_MAX) : usualLimit,
  };
}

/** @template Row @param {string} id @param {Column<Row>} column @param {Order} [order] */
function heading(id, column, order) {
  const attributes = { scope: "col", class: column.style, title: column.help };
  if (!column.sort || !order) return html("th", attributes, column.title);

  const isSorted = column.sort === order.sort;
  const ascends = Boolean(column.ascending) !== Boolean(order.reverse);
  const changes = {
    [`${id}.sort`]: column.sort,
    [`${id}.reverse`]: isSorted && !order.reverse ? "on" : null,
  };
  return html(
    "th",
    { ...attributes, "aria-sort": isSorted && (ascends ? "ascending" : "descending") },
    link(changes, { "data-key": `${id} ${column.title}` }, column.title),
  );
}

/**
 * The row that has the focus, if an update would take it from under the user. It stays until the
 * focus moves on, so that Enter opens what they chose.
 * @param {string} id @param {string[]} keys
 */
function departedRow(id, keys) {
  const row = document.activeElement?.closest(`table[data-table="${id}"] tr[data-row]`);
  const isSamePage = row?.closest("table")?.getAttribute("data-place") === location.hash;
  if (!row || !isSamePage || keys.includes(row.getAttribute("data-row") ?? "")) return null;

  const copy = /** @type {Element} */ (row.cloneNode(true));
  const notice = html(
    "td",
    { colspan: row.children.length, class: "text" },
    "No longer in this list",
  );
  copy.replaceChildren(
    copy.children[0],
    row.classList.contains("gone") ? copy.children[1] : notice,
  );
  copy.className = "gone";
  return {
    index: Math.min([...(row.parentElement?.children ?? [])].indexOf(row), keys.length),
    copy,
  };
}

/** @param {Element} element Spells out the functions in it whose abbreviations are the same. */
function tellApart(element) {
  const names = [...element.querySelectorAll("[data-whole]")];
  /** @type {Map<string | null, Set<string | null>>} */
  const meanings = new Map();
  for (const name of names) {
    const wholes = meanings.get(name.textContent) ?? new Set();
    meanings.set(name.textContent, wholes.add(name.getAttribute("data-whole")));
  }
  for (const name of names) {
    if (meanings.get(name.textContent)?.size !== 1)
      name.textContent = name.getAttribute("data-whole");
  }
}

/**
 * @template Row
 * @param {string} id @param {Column<Row>[]} columns @param {Row[]} rows
 * @param {{order?: Order, key?: (row: Row) => string, rowStyle?: (row: Row) => string | false,
 *   ifEmpty?: Child, isOutdated?: boolean}} options
 */
export function table(id, columns, rows, { order, key, rowStyle, ifEmpty, isOutdated } = {}) {
  const shown = columns.filter((column) => !column.hidden);
  /** @type {Element[]} */
  const body = rows.map((row) =>
    html(
      "tr",
      { class: rowStyle?.(row), "data-row": key?.(row) },
      ...shown.map((column) => html("td", { class: column.style }, column.cell(row))),
    ),
  );
  const departed = key && departedRow(id, rows.map(key));
  if (departed) body.splice(departed.index, 0, departed.copy);
  if (body.length === 0) return ifEmpty;

  const head = html("tr", {}, ...shown.map((column) => heading(id, column, order)));
  const attributes = { "data-table": id, "data-place": !isOutdated && location.hash };
  const element = html("table", attributes, html("thead", {}, head), html("tbody", {}, ...body));
  tellApart(element);
  return html("div", { id: `${id}-rows`, class: "scroll" }, element);
}

/**
 * Says that a table is cut short, and offers more.
 * @param {string} id @param {number} shown @param {number} matched
 */
export function more(id, shown, matched) {
  const offer = link({ [`${id}.rows`]: 4 * shown }, { "data-key": `${id}.rows` }, "Show more");
  const text = `${count(shown)} of ${count(matched)}. `;
  return shown < matched && html("p", { class: "muted" }, text, shown < LIMIT_MAX && offer);
}

/** @param {number | undefined} part @param {number} whole A percentage over a thin bar. */
export function share(part, whole) {
  const frame = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" };
  const width = Math.min(ratio(part, whole) ?? 0, 1);
  const bar = svg("svg", frame, svg("rect", { x: 1 - width, width, height: 1 }));
  return html("span", { class: "share" }, percent(part, whole), bar);
}
