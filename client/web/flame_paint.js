// Paints the part of a flame graph that is in sight. The work depends on the pixels, and not on
// the size of the tree: frames that are too narrow to see become one strip.

import { isDark } from "./theme.js";

/**
 * @typedef {object} FlameScene
 * @property {import("./flame_tree.js").FlameTree} tree
 * @property {number} zoom The node that fills the width.
 * @property {number} selected A node, or -1.
 * @property {Int32Array | null} found As FlameTree.match() gives it.
 * @property {number} width
 */

export const ROW_PX = 20;
const NARROWEST_PX = 1;
const LABEL_PX = 26;
const FONT = "12px ui-monospace, 'DejaVu Sans Mono', monospace";

// No orange or green, which stand for the kernel and for JIT code.
const MODULE_HUES = [214, 192, 250, 228, 272, 176, 204];

/** @param {string} text */
function hashText(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) >>> 0;
  return hash;
}

/** @param {number} hue @param {number} saturation @param {number} strength From 0 to 1. */
function shade(hue, saturation, strength) {
  return isDark()
    ? `hsl(${hue} ${saturation * 0.62}% ${20 + 24 * strength}%)`
    : `hsl(${hue} ${saturation}% ${93 - 27 * strength}%)`;
}

/** @param {import("./api.js").Label | undefined} label */
function codeColor(label) {
  if (!label || label.missing) return shade(215, 10, 0.3);
  const strength = 0.3 + (hashText(label.name ?? "") % 8) / 22;
  if (label.kernel) return shade(30, 90, strength);
  if (label.jit) return shade(115, 50, strength);
  return shade(MODULE_HUES[hashText(label.module ?? "") % MODULE_HUES.length], 58, strength);
}

/** @param {import("./flame_tree.js").FlameTree} tree @param {number} node */
function changeColor({ columns, samples, baseSamples }, node) {
  if (!columns.changed?.[node - 1]) return shade(215, 10, 0.2);
  const after = columns.total_samples[node - 1] / samples;
  const before = (columns.base_total_samples?.[node - 1] ?? 0) / (baseSamples ?? 1);
  const strength = 0.35 + (0.65 * Math.abs(after - before)) / Math.max(after, before);
  return shade(after > before ? 6 : 212, 88, strength);
}

/** @param {string} name @param {number} length A qualified name says most at its end. */
function cutName(name, length) {
  while (name.length > length && name.includes("::")) name = name.slice(name.indexOf("::") + 2);
  return name.length <= length ? name : `${name.slice(0, length - 1)}…`;
}

/**
 * Calls `onFrame` for each frame that is wide enough, and `onRest` for each strip of others, with
 * the range of their nodes.
 * @param {FlameScene} scene @param {number} lastDepth
 * @param {(node: number, x: number, width: number) => void} onFrame
 * @param {(depth: number, x: number, width: number, first: number, end: number) => void} onRest
 */
function walkFrames({ tree, zoom, width }, lastDepth, onFrame, onRest) {
  const { start, weight, end, depth } = tree;
  const scale = width / weight[zoom];
  for (let node = zoom; node > 0;) onFrame((node = tree.parent[node]), 0, width);

  for (const open = [zoom]; open.length > 0;) {
    const node = /** @type {number} */ (open.pop());
    onFrame(node, (start[node] - start[zoom]) * scale, weight[node] * scale);
    if (depth[node] >= lastDepth) continue;

    let child = node + 1;
    let reached = start[node];
    for (; child < end[node] && weight[child] * scale >= NARROWEST_PX; child = end[child]) {
      open.push(child);
      reached += weight[child];
    }
    const rest = (tree.calleesEnd(node) - reached) * scale;
    if (rest > 0.25)
      onRest(depth[node] + 1, (reached - start[zoom]) * scale, rest, child, end[node]);
  }
}

/** @param {FlameScene} scene How many rows have anything to see. */
export function countRows(scene) {
  let deepest = scene.tree.depth[Math.max(scene.selected, 0)];
  walkFrames(
    scene,
    Infinity,
    (node) => (deepest = Math.max(deepest, scene.tree.depth[node])),
    (depth) => (deepest = Math.max(deepest, depth)),
  );
  return deepest + 1;
}

/** @param {CanvasRenderingContext2D} context @param {FlameScene} scene @param {string} ink */
function outlineSelected(context, { tree, zoom, selected, width }, ink) {
  if (selected < 0) return;
  const isInside = tree.contains(zoom, selected);
  const scale = width / tree.weight[zoom];
  const x = isInside ? (tree.start[selected] - tree.start[zoom]) * scale : 0;
  const size = isInside ? tree.weight[selected] * scale : width;
  context.strokeStyle = ink;
  context.lineWidth = 2;
  context.strokeRect(x + 1, tree.depth[selected] * ROW_PX + 1, Math.max(size - 3, 1), ROW_PX - 3);
}

/**
 * @param {HTMLCanvasElement} canvas @param {FlameScene} scene
 * @param {number} top How far it has been scrolled. @param {number} height
 */
export function paintFlame(canvas, scene, top, height) {
  const { tree, found } = scene;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const ink = isDark() ? "#f0f3f6" : "#161b22";
  const foundColor = isDark() ? "#8a7400" : "#ffdd3c";
  const firstDepth = Math.floor(top / ROW_PX);
  /** @type {string[]} By function. */
  const colors = [];

  canvas.width = Math.round(scene.width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.translate(0, -top);
  context.font = FONT;
  context.textBaseline = "middle";
  const characterPx = context.measureText("m").width;

  /** @param {number} node */
  function colorOf(node) {
    if (found && found[node + 1] > found[node]) return foundColor;
    if (tree.baseSamples !== null) return changeColor(tree, node);
    return (colors[(tree.columns.function[node - 1] ?? -1) + 1] ??= codeColor(tree.label(node)));
  }

  walkFrames(
    scene,
    Math.floor((top + height) / ROW_PX),
    (node, x, width) => {
      const y = tree.depth[node] * ROW_PX;
      if (tree.depth[node] < firstDepth) return;
      context.globalAlpha = node < scene.zoom ? 0.5 : 1;
      context.fillStyle = colorOf(node);
      context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_PX - 1);
      context.globalAlpha = 1;
      if (width < LABEL_PX) return;
      context.fillStyle = ink;
      const text = cutName(tree.shortName(node), Math.floor((width - 7) / characterPx));
      context.fillText(text, x + 4, y + ROW_PX / 2, width - 6);
    },
    (depth, x, width, first, end) => {
      context.fillStyle = found && found[end] > found[first] ? foundColor : shade(215, 10, 0.45);
      context.fillRect(x, depth * ROW_PX + 5, width, ROW_PX - 11);
    },
  );
  outlineSelected(context, scene, ink);
}
