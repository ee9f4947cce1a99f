// What the page shows is kept in its address, after the #. So nearly every control is a plain link,
// and the keyboard, the Back button, reloading and sharing all work.

import { focusedKey, html } from "./dom.js";

/** @typedef {Record<string, string | number | null>} Changes */

let parsed = { hash: "", settings: new URLSearchParams() };

function settings() {
  if (parsed.hash !== location.hash) {
    parsed = { hash: location.hash, settings: new URLSearchParams(location.hash.slice(1)) };
  }
  return parsed.settings;
}

/** @param {string} name */
export function setting(name) {
  return settings().get(name);
}

/**
 * A setting if it is one of `values`, and else the first of them.
 * @template {string | null} Value @param {string} name @param {Value[]} values
 */
export function choice(name, values) {
  return values.find((value) => value === setting(name)) ?? values[0];
}

/**
 * The address with some settings changed; null removes one.
 * @param {Changes} changes
 */
export function address(changes) {
  const changed = new URLSearchParams(settings());
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) changed.delete(name);
    else changed.set(name, String(value));
  }
  return `#${changed}`;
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

/** Notes where the user is on this page, for when they come back to it. */
export function rememberPlace() {
  history.replaceState({ scroll: scrollY, key: focusedKey() }, "");
}

/** @param {Changes} changes Does what following a link would. */
export function go(changes) {
  rememberPlace();
  location.hash = address(changes);
}

/** @param {Changes} changes The same without a step for the Back button, as for each key typed. */
export function amend(changes) {
  history.replaceState(null, "", address(changes));
  dispatchEvent(new Event("amend"));
}
