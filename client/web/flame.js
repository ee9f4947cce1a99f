// The flame graph, for the dashboard and for `perfctl flame`. Callers are on top. It scrolls over a
// canvas of one screen's height, since a canvas for the deepest stacks would be too large.

import { html, update } from "./dom.js";
import { counted, duration, functionName, percent, points, ratio } from "./format.js";
import { ROW_PX, countRows, paintFlame } from "./flame_paint.js";

/**
 * @typedef {object} FlameHooks
 * @property {(label: import("./api.js").Label) => Element} [linkTo] Leads to a function's details.
 * @property {() => void} [wantAll] Called on zooming into a truncated tree.
 */

const FLAME_HELP =
  "Click a frame to zoom. By keyboard, the arrows move, Enter zooms, Esc zooms out, and N goes to the next match.";

export class FlameGraph {
  /** @param {FlameHooks} hooks */
  constructor(hooks = {}) {
    this.hooks = hooks;
    /** @type {import("./flame_paint.js").FlameScene | null} */
    this.scene = null;
    /** @type {((label: import("./api.js").Label) => boolean) | null} */
    this.test = null;
    this.testKey = "";
    this.foundSamples = 0;
    this.frameRequest = 0;

    this.canvas = html("canvas", {});
    this.sheet = html("div", {}, this.canvas);
    this.viewport = html(
      "div",
      {
        class: "flame-viewport",
        tabindex: 0,
        role: "application",
        "aria-label": `Flame graph. ${FLAME_HELP}`,
        "data-key": "flame",
      },
      this.sheet,
    );
    this.reset = html("button", { type: "button", disabled: true }, "Zoom out");
    this.legend = html("div", { class: "legend" });
    this.readout = html("div", { class: "flame-readout", "aria-live": "polite" });
    const bar = html("div", { class: "bar" }, this.legend, this.reset);
    this.element = html("div", { class: "flame" }, bar, this.viewport, this.readout);
    this.listen();
  }

  listen() {
    const { viewport, canvas } = this;
    new ResizeObserver(() => this.layOut()).observe(viewport);
    addEventListener("themechange", () => this.paintSoon());
    viewport.addEventListener("scroll", () => this.paintSoon());
    viewport.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.describe(this.nodeAt(event)));
    canvas.addEventListener("pointerleave", () => this.describe(-1));
    canvas.addEventListener("click", (event) => this.zoomTo(this.nodeAt(event)));
    this.reset.addEventListener("click", () => {
      this.zoomTo(0);
      viewport.focus();
    });
  }

  /** @param {import("./flame_tree.js").FlameTree} tree The zoomed stack stays zoomed. */
  show(tree) {
    const old = this.scene;
    if (old?.tree === tree) return;
    const zoom = old ? tree.follow(old.tree.pathTo(old.zoom)) : 0;
    const selected = old && old.selected >= 0 ? tree.follow(old.tree.pathTo(old.selected)) : -1;
    this.scene = { tree, zoom, selected, found: null, width: 0 };
    this.match();
  }

  /** @param {string} text Marks the functions that have it in their name or module. */
  search(text) {
    const wanted = text.toLowerCase();
    /** @param {import("./api.js").Label} label */
    const test = ({ name, module }) =>
      Boolean(name?.toLowerCase().includes(wanted) || module?.toLowerCase().includes(wanted));
    this.mark(text, text ? test : null);
  }

  /**
   * @param {string} key Differs whenever `test` does.
   * @param {((label: import("./api.js").Label) => boolean) | null} test
   */
  mark(key, test) {
    if (key === this.testKey) return;
    this.testKey = key;
    this.test = test;
    this.match();
  }

  match() {
    if (!this.scene) return;
    const found = this.test && this.scene.tree.match(this.test);
    this.scene.found = found?.before ?? null;
    this.foundSamples = found?.samples ?? 0;
    this.showLegend(this.scene);
    this.layOut();
  }

  /** @param {import("./flame_paint.js").FlameScene} scene */
  showLegend({ tree, found }) {
    /** @type {[string, string | false][]} */
    const entries =
      tree.baseSamples === null
        ? [
            ["native", "A colour for each file"],
            ["jit", tree.functions.some((label) => label.jit) && "JIT"],
            ["kernel", tree.functions.some((label) => label.kernel) && "Kernel"],
          ]
        : [
            ["more", "More"],
            ["less", "Less"],
            ["same", "Within the noise"],
          ];
    const share = `${tree.truncated ? "at least " : ""}${percent(this.foundSamples, tree.samples)}`;
    entries.push(["found", found !== null && `Marked: ${share}`]);
    const items = entries.map(
      ([style, text]) => text && html("span", {}, html("i", { class: `swatch ${style}` }), text),
    );
    update(this.legend, ...items);
  }

  layOut() {
    const { scene } = this;
    if (!scene) return;
    this.reset.disabled = scene.zoom === 0;
    this.describe(-1);
    scene.width = this.viewport.clientWidth;
    if (scene.width === 0) return;
    this.sheet.style.height = `${countRows(scene) * ROW_PX}px`;
    this.paintSoon();
  }

  paintSoon() {
    this.frameRequest ||= requestAnimationFrame(() => {
      const { scene, viewport, sheet } = this;
      const height = Math.min(viewport.clientHeight, sheet.offsetHeight);
      this.frameRequest = 0;
      if (scene?.width) paintFlame(this.canvas, scene, viewport.scrollTop, height);
    });
  }

  /** @param {MouseEvent} event @returns {number} A node, or -1. */
  nodeAt(event) {
    if (!this.scene) return -1;
    const { tree, zoom, width } = this.scene;
    const box = this.sheet.getBoundingClientRect();
    const at = tree.start[zoom] + ((event.clientX - box.left) / width) * tree.weight[zoom];
    return tree.find(at, Math.floor((event.clientY - box.top) / ROW_PX));
  }

  /** @param {number} node */
  zoomTo(node) {
    if (!this.scene || node < 0) return;
    this.scene.zoom = node;
    this.select(node);
    if (node > 0 && this.scene.tree.truncated) this.hooks.wantAll?.();
  }

  /** @param {number} node */
  select(node) {
    if (!this.scene) return;
    const { viewport, scene } = this;
    const y = scene.tree.depth[node] * ROW_PX;
    scene.selected = node;
    this.layOut();
    viewport.scrollTop = Math.min(
      Math.max(viewport.scrollTop, y + 2 * ROW_PX - viewport.clientHeight),
      y,
    );
  }

  /** Goes round the matches, zooming out if the next is not in sight. */
  selectNextMatch() {
    if (!this.scene?.found) return;
    const { tree, found, zoom, selected } = this.scene;
    for (let step = 1; step <= tree.length; step++) {
      const node = (Math.max(selected, 0) + step) % tree.length;
      if (found[node + 1] === found[node]) continue;
      if (!tree.contains(zoom, node)) this.scene.zoom = 0;
      this.select(node);
      return;
    }
  }

  /** @param {import("./flame_paint.js").FlameScene} scene @param {string} key */
  neighbour({ tree, zoom, selected }, key) {
    if (selected < 0) return zoom;
    if (key === "ArrowUp") return tree.parent[selected];
    if (key === "ArrowDown") {
      if (selected >= zoom) return tree.end[selected] > selected + 1 ? selected + 1 : selected;
      return tree.find(tree.start[zoom] + tree.weight[zoom] / 2, tree.depth[selected] + 1);
    }
    const step = key === "ArrowRight" ? 1 : -1;
    for (let node = selected + step; tree.contains(zoom, node); node += step) {
      if (tree.depth[node] === tree.depth[selected]) return node;
    }
    return selected;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { scene } = this;
    if (!scene || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key.startsWith("Arrow")) this.select(this.neighbour(scene, event.key));
    else if (event.key === "Enter") this.zoomTo(scene.selected);
    else if (event.key === "Escape") this.zoomTo(0);
    else if (event.key.toLowerCase() === "n") this.selectNextMatch();
    else return;
    event.preventDefault();
  }

  /** @param {import("./flame_tree.js").FlameTree} tree @param {number} node */
  figures({ columns, samples, baseSamples, cpuNs }, node) {
    const total = columns.total_samples[node - 1];
    if (baseSamples === null) {
      const time = cpuNs === null ? "" : `, about ${duration((cpuNs * total) / samples)}`;
      const self = percent(columns.samples[node - 1], samples);
      return `${percent(total, samples)} in all (${counted(total, "sample")}${time}), ${self} itself`;
    }
    const base = columns.base_total_samples?.[node - 1];
    const change = points(ratio(total, samples), ratio(base, baseSamples));
    const verdict = columns.changed?.[node - 1] ? "" : ", within the noise";
    return `${percent(base, baseSamples)} before, ${percent(total, samples)} after: ${change} points${verdict}`;
  }

  /** @param {number} node With -1, the one that is selected. */
  describe(node) {
    if (!this.scene) return;
    const { tree, selected } = this.scene;
    if (node < 0) node = selected;
    const label = tree.label(node);
    if (!label) {
      update(this.readout, html("p", { class: "muted" }, FLAME_HELP));
      return;
    }
    update(
      this.readout,
      html("p", {}, html("strong", { class: "name" }, functionName(label))),
      html(
        "p",
        {},
        label.module && html("span", { class: "muted name" }, `${label.module} · `),
        `${this.figures(tree, node)} `,
        !label.missing && node === selected && this.hooks.linkTo?.(label),
      ),
    );
  }
}
