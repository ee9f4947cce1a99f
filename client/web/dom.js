// Builds and updates the page. Strings only ever become text nodes or attribute values, so a
// process's name is never read as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @type {WeakMap<Node, Element>} */
const mounted = new WeakMap();

/**
 * Stands for an element that keeps state of its own, such as a chart. update() puts the element
 * there, and never looks into it.
 * @param {Element} element
 */
export function mount(element) {
  const holder = html("div", { "data-mount": true });
  mounted.set(holder, element);
  return holder;
}

/** @param {Element} old @param {Element} wanted */
function patchElement(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const element = mounted.get(wanted);
  if (!element) patchChildren(old, [...wanted.childNodes]);
  else if (old.firstChild !== element) old.replaceChildren(element);
}

/** @param {Node} node Only nodes with the same identity are patched into each other. */
function identity(node) {
  const isElement = node instanceof Element;
  return isElement ? `${node.nodeName} ${node.id} ${node.hasAttribute("data-mount")}` : "text";
}

/** @param {Element} parent @param {Node[]} children */
function patchChildren(parent, children) {
  const kept = new Set(children.filter((node) => node instanceof Element && node.id).map(identity));
  let old = parent.firstChild;
  for (const wanted of children) {
    // An element with an id is kept while its siblings come and go.
    while (old && identity(old) !== identity(wanted) && !kept.has(identity(old))) {
      const next = old.nextSibling;
      old.remove();
      old = next;
    }
    if (old && identity(old) === identity(wanted)) {
      if (old instanceof Element && wanted instanceof Element) patchElement(old, wanted);
      else if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
      old = old.nextSibling;
    } else {
      parent.insertBefore(wanted, old);
      const holders = wanted instanceof Element ? wanted.querySelectorAll("[data-mount]") : [];
      for (const holder of [wanted, ...holders]) {
        const element = mounted.get(holder);
        if (element) holder.appendChild(element);
      }
    }
  }
  while (old) {
    const next = old.nextSibling;
    old.remove();
    old = next;
  }
}

/** @returns {string | null} What tells the focused element from others, across updates. */
export function focusedKey() {
  return document.activeElement?.getAttribute("data-key") ?? null;
}

/** @param {string | null} key @returns {boolean} Whether there is such an element. */
export function focusKey(key) {
  const element = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (element instanceof HTMLElement && focusedKey() !== key)
    element.focus({ preventScroll: true });
  return Boolean(element);
}

/**
 * Gives `parent` these children, touching only what differs, so that selected text and scrolling
 * survive an update. The keyboard's focus follows its `data-key` when rows change places. If that
 * is gone, it goes to the enclosing section, and never to whatever took the place.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, ...children) {
  const key = parent.contains(document.activeElement) ? focusedKey() : null;
  const section = document.activeElement?.closest("section");
  patchChildren(parent, [...html("div", {}, ...children).childNodes]);
  if (!key || focusKey(key)) return;
  const fallback = section?.isConnected ? section : parent;
  if (fallback instanceof HTMLElement) fallback.focus({ preventScroll: true });
}
