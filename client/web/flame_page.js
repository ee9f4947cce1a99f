// The page that `perfctl flame` and `perfctl diff -o` write. serve/assets.c joins this module and
// those that it needs into one script, so no two of them may have a top-level name in common.

import { html, mount, update } from "./dom.js";
import { allSamples, count, counted, duration, period } from "./format.js";
import { setUpTheme } from "./theme.js";
import { FlameTree } from "./flame_tree.js";
import { FlameGraph } from "./flame.js";

/** @param {string} id */
function embedded(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "null");
}

/** @param {string} label @param {import("./api.js").Coverage & import("./api.js").Samples} side */
function describeSide(label, side) {
  const totals = `${counted(allSamples(side), "sample")}, ${duration(side.cpu_ns)} of CPU time`;
  return [
    html("p", { class: "muted" }, `${label}${period(side.since_ms, side.until_ms)}: ${totals}`),
    ...side.partial.map(({ message }) => html("p", { class: "note" }, message)),
  ];
}

function showFlamePage() {
  /** @type {import("./api.js").Stacks & Partial<import("./api.js").Diff>} */
  const reply = embedded("reply");
  const tree = new FlameTree(reply.tree ?? reply, reply, reply.base);
  const graph = new FlameGraph();
  const search = html("input", {
    type: "search",
    placeholder: "Search ( / )",
    "aria-label": "Search",
  });
  const theme = html("button", { type: "button" }, "Light / dark");
  const main = html("main", {});

  document.title = embedded("title");
  document.body.append(main);
  update(
    main,
    html("div", { class: "bar" }, html("h1", {}, document.title), search, theme),
    html(
      "div",
      {},
      ...(reply.base ? describeSide("Before: ", reply.base) : []),
      ...describeSide(reply.base ? "After: " : "", reply),
      reply.message && html("p", {}, reply.message),
      reply.hint && html("p", { class: "note" }, reply.hint),
      tree.truncated &&
        html(
          "p",
          { class: "note" },
          `Only the heaviest of ${count(tree.matched)} frames are here.`,
        ),
    ),
    html("section", { class: "card" }, mount(graph.element)),
  );
  setUpTheme(theme);
  graph.show(tree);

  search.addEventListener("input", () => graph.search(search.value));
  search.addEventListener("keydown", ({ key }) => key === "Enter" && graph.selectNextMatch());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
}

showFlamePage();
