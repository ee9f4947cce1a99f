// Cards, notes, names and the like.

import { use } from "./data.js";
import { html } from "./dom.js";
import { abbreviate, functionKey, functionName, period } from "./format.js";
import { chooseFunction, chosenFunction, selection } from "./selection.js";
import { link, setting } from "./state.js";

/** @typedef {import("./dom.js").Child} Child */

const SHORT_NAME = 32;

/** @param {Child[]} children */
export function muted(...children) {
  return html("span", { class: "muted" }, ...children);
}

/** @param {Child[]} children */
export function empty(...children) {
  return html("p", { class: "empty" }, ...children);
}

/** @param {Child[]} children Something that is missing from what is shown, or may mislead. */
export function note(...children) {
  return html("p", { class: "note" }, ...children);
}

/** @param {string} text Of an error, which has neither its capital nor its full stop. */
export function sentence(text) {
  return `${text.startsWith("perf") ? text : text.charAt(0).toUpperCase() + text.slice(1)}.`;
}

/** @param {string} id @param {Child} title @param {Child[]} controls @param {Child[]} body */
export function card(id, title, controls, ...body) {
  const heading = html(
    "div",
    { class: "bar" },
    html("h2", { id: `${id}-title` }, title),
    ...controls,
  );
  const attributes = { id, class: "card", tabindex: -1, "aria-labelledby": `${id}-title` };
  return html("section", attributes, heading, ...body);
}

/**
 * The selection's totals, against which each card's range is checked.
 * @returns {import("./data.js").Slot<import("./api.js").Groups>}
 */
export function useTotals() {
  return use("totals", "v1/groups", { ...selection(), by: "uid", limit: 0 });
}

/**
 * An item of `partial`. `folded` is the normal state of a busy machine, so it is not a warning.
 * @param {{reason: string, message: string}} gap
 */
export function gapNote({ reason, message }) {
  return reason === "folded" ? html("p", { class: "muted" }, message) : note(message);
}

/** @param {import("./data.js").Slot<Partial<import("./api.js").Coverage>>} slot */
function coverageNotes({ reply }) {
  const totals = useTotals().reply;
  const { since_ms: since, until_ms: until, hint } = reply ?? {};
  const partial = reply?.partial ?? [];
  const { since: askedSince, until: askedUntil } = selection();
  const isWider =
    totals &&
    since !== undefined &&
    until !== undefined &&
    (since < Math.min(totals.since_ms, Number(askedSince)) - 15000 ||
      until > Math.max(totals.until_ms, Number(askedUntil)));
  const own = partial.filter(({ reason }) => !totals?.partial.some((p) => p.reason === reason));
  return [
    isWider && note(`History has coarser steps for this, so it covers ${period(since, until)}.`),
    ...own.map(gapNote),
    hint && html("p", { class: "muted" }, hint),
  ];
}

/**
 * A card that shows a slot's reply with its coverage notes, or else its error or "Loading".
 * @template Reply
 * @param {string} id @param {Child} title @param {Child[]} controls
 * @param {import("./data.js").Slot<Reply>} slot @param {(reply: Reply) => Child[]} body
 */
export function replyCard(id, title, controls, slot, body) {
  const { reply, error, isOutdated } = slot;
  const wayOut = error?.code === "bad_request" && html("a", { href: "#" }, "Start over");
  const content = reply
    ? [...body(reply), ...(isOutdated ? [] : coverageNotes({ ...slot, reply }))]
    : [error && !isOutdated ? empty(`${sentence(error.message)} `, wayOut) : empty("Loading…")];
  const element = card(id, title, controls, ...content);
  if (isOutdated) element.setAttribute("aria-busy", "true");
  return element;
}

/** @param {string} text A name from another program, kept from reordering the text around it. */
export function name(text) {
  return html("span", { class: "name" }, text);
}

/**
 * A long name is abbreviated, unless the user wants none to be, or its table then has two alike.
 * @param {import("./api.js").Label} label
 */
function functionText(label) {
  const whole = functionName(label);
  const isKept = label.name === null || whole.length <= SHORT_NAME || setting("names") === "whole";
  const text = isKept ? whole : functionName({ ...label, name: abbreviate(label.name ?? "") });
  return html("span", { class: "name", "data-whole": whole }, text);
}

/** @param {import("./api.js").Label} label @param {string} place Tells equal links apart. */
export function functionLink(label, place) {
  if (label.missing) return muted(functionName(label));
  const key = `${place} ${functionKey(label)}`;
  return link(chooseFunction(label), { "data-key": key }, functionText(label));
}

/** @param {import("./api.js").Label} label */
export function isChosen(label) {
  const chosen = chosenFunction();
  return chosen !== null && functionKey(chosen) === functionKey(label);
}

/**
 * A row of links, of which one may be current.
 * @param {string} label @param {[import("./state.js").Changes, string, boolean][]} options
 */
export function choices(label, options) {
  const links = options.map(([changes, text, isCurrent]) =>
    link(changes, { "aria-current": isCurrent, "data-key": `${label} ${text}` }, text),
  );
  return html("nav", { class: "choices", "aria-label": label }, ...links);
}

/**
 * The same for the values of one setting.
 * @param {string} label @param {string} key @param {string | null} current
 * @param {[string | null, string][]} options Each a value and its text.
 */
export function settingChoices(label, key, current, options) {
  return choices(
    label,
    options.map(([value, text]) => [{ [key]: value }, text, value === current]),
  );
}

/** @param {string} key Of the setting that it changes as the user types. @param {string} label */
export function searchBox(key, label) {
  const attributes = { id: key, type: "search", value: setting(key), "data-setting": key };
  return html("input", { ...attributes, placeholder: `${label} ( / )`, "aria-label": label });
}

/**
 * Spells user ids as perfctl does, once this machine's names for them have come.
 * @param {string} slot @param {(number | string | null | undefined)[]} uids
 */
export function useUserNames(slot, uids) {
  const known = new Set(uids.filter((uid) => uid !== null && uid !== undefined).map(String));
  const users = [...known].sort().slice(0, 1000).join();
  /** @type {{uid: number, name: string}[]} */
  const names = (users && use(slot, "users", { users }).reply?.users) || [];
  return (/** @type {number | string} */ uid) => {
    const user = names.find((entry) => entry.uid === Number(uid));
    return user ? `${user.name} (uid ${uid})` : `uid ${uid}`;
  };
}
