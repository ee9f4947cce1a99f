// A call tree, laid out for a flame graph. Nodes are indices into flat arrays, in the order of an
// outline, so a million of them take no objects and a subtree is a range. Node 0 is "all".

import { abbreviate, allSamples, functionKey, functionName } from "./format.js";

export class FlameTree {
  /**
   * @param {import("./api.js").Tree} tree
   * @param {import("./api.js").Samples} totals
   * @param {import("./api.js").Samples} [baseTotals] For a comparison.
   */
  constructor({ functions, columns, truncated, matched }, totals, baseTotals) {
    const n = columns.parent.length + 1;
    this.length = n;
    this.functions = functions;
    this.columns = columns;
    this.truncated = truncated;
    this.matched = matched;
    this.samples = allSamples(totals);
    this.cpuNs = totals.cpu_ns;
    this.baseSamples = baseTotals ? allSamples(baseTotals) : null;

    this.parent = new Int32Array(n);
    this.depth = new Int32Array(n);
    /** The first node after each one's subtree. */
    this.end = new Int32Array(n).fill(n);
    /** In a comparison, the sum of both sides' shares, so that what has vanished still shows. */
    this.weight = new Float64Array(n);
    this.start = new Float64Array(n);
    /** @type {(string | undefined)[]} */
    this.shortNames = [];
    this.layOut();
  }

  layOut() {
    const { parent, depth, end, weight, start, columns } = this;
    const used = new Float64Array(this.length);
    for (let node = 1; node < this.length; node++) {
      const above = (parent[node] = (columns.parent[node - 1] ?? -1) + 1);
      for (let open = node - 1; open > above; open = parent[open]) end[open] = node;
      depth[node] = depth[above] + 1;
      weight[node] = this.weigh(columns.total_samples, columns.base_total_samples, node);
      start[node] = start[above] + used[above];
      used[above] += weight[node];
    }
    weight[0] = used[0];
  }

  /** @param {number[]} counts @param {number[] | undefined} baseCounts @param {number} node */
  weigh(counts, baseCounts, node) {
    const base = baseCounts && this.baseSamples ? baseCounts[node - 1] / this.baseSamples : 0;
    return counts[node - 1] / (this.samples || 1) + base;
  }

  /** @param {number} node Where what it calls ends, and its own time starts. */
  calleesEnd(node) {
    const own = node && this.weigh(this.columns.samples, this.columns.base_samples, node);
    return this.start[node] + this.weight[node] - own;
  }

  /** @param {number} node @returns {import("./api.js").Label | undefined} None for node 0. */
  label(node) {
    return this.functions[this.columns.function[node - 1]];
  }

  /** @param {number} node Every program has a _start, so that is shown with its module. */
  shortName(node) {
    const label = this.label(node);
    if (!label) return "all";
    if (!label.name) return label.module ?? functionName(label);
    if (label.name === "_start") return `${label.module} _start`;
    return (this.shortNames[this.columns.function[node - 1]] ??= abbreviate(label.name));
  }

  /** @param {number} above @param {number} node */
  contains(above, node) {
    return node >= above && node < this.end[above];
  }

  /** @param {number} node @returns {string[]} Finds the same node in a later tree. */
  pathTo(node) {
    const path = [];
    for (let label; (label = this.label(node)); node = this.parent[node]) {
      path.push(functionKey(label));
    }
    return path.reverse();
  }

  /** @param {string[]} path @returns {number} The last node of it that this tree has. */
  follow(path) {
    let node = 0;
    for (const key of path) {
      let child = node + 1;
      while (child < this.end[node] && functionKey(this.label(child) ?? NO_LABEL) !== key) {
        child = this.end[child];
      }
      if (child >= this.end[node]) break;
      node = child;
    }
    return node;
  }

  /**
   * The node at that depth over the place `at`, or -1.
   * @param {number} at @param {number} depth
   */
  find(at, depth) {
    let node = 0;
    while (this.depth[node] < depth) {
      let child = node + 1;
      while (child < this.end[node] && this.start[child] + this.weight[child] <= at) {
        child = this.end[child];
      }
      if (child >= this.end[node]) return -1;
      node = child;
    }
    return node;
  }

  /**
   * `before[node]` is how many nodes before it match. `samples` counts each stack once.
   * @param {(label: import("./api.js").Label) => boolean} test
   */
  match(test) {
    const isMatch = this.functions.map(test);
    const before = new Int32Array(this.length + 1);
    let samples = 0;
    for (let node = 1, coveredTo = 0; node < this.length; node++) {
      const matches = isMatch[this.columns.function[node - 1]];
      before[node + 1] = before[node] + Number(matches);
      if (!matches || node < coveredTo) continue;
      samples += this.columns.total_samples[node - 1];
      coveredTo = this.end[node];
    }
    return { before, samples };
  }
}

const NO_LABEL = { name: null, module: null };
