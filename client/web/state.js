// What the page shows is kept in its address, after the #. So every control is a plain link, and
// the keyboard, the Back button and reloading all work.

import { html } from "./dom.js";

/** @typedef {Record<string, string | number | null>} Changes */

/** @param {string} name */
export function setting(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name);
}

/**
 * The address with some settings changed; null removes one.
 * @param {Changes} changes
 */
export function address(changes) {
  const settings = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) settings.delete(name);
    else settings.set(name, String(value));
  }
  return `#${settings}`;
}

/**
 * @param {Changes} changes
 * @param {import("./dom.js").Attributes} attributes
 * @param {import("./dom.js").Child[]} children
 */
export function link(changes, attributes, ...children) {
  const key = JSON.stringify(changes);
  return html("a", { href: address(changes), "data-key": key, ...attributes }, ...children);
}
