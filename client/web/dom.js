// Builds and updates the page. Strings only ever become text nodes or attribute values, so a
// process's name is never read as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false | null | undefined>} Attributes */

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} old @param {Element} wanted */
function patchElement(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...wanted.childNodes]);
}

/** @param {Element} parent @param {Node[]} children */
function patchChildren(parent, children) {
  children.forEach((wanted, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(wanted);
    else if (old.nodeName !== wanted.nodeName) old.replaceWith(wanted);
    else if (old instanceof Element && wanted instanceof Element) patchElement(old, wanted);
    else if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * Gives `parent` these children, touching only what differs, so that selected text and scrolling
 * survive an update. The keyboard's focus follows its `data-key` when rows change places.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, ...children) {
  const key = document.activeElement?.getAttribute("data-key");
  patchChildren(parent, [...html("div", {}, ...children).childNodes]);
  const focused = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
}
