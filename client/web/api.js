// The types of perfd's replies, as docs/api.md describes them. The page never loads this file.

/**
 * @typedef {number | null} Measure
 *
 * @typedef {object} Branches
 * @property {number} total
 * @property {number} unknown
 * @property {Record<string, number>} types
 * @property {number} cross_4k
 * @property {number} cross_2m
 * @property {Measure} cond_not_taken
 * @property {Measure} mispredicted
 * @property {Measure} [miss_cost_ns]
 *
 * @typedef {{samples: number, kernel_samples: number, cpu_ns: Measure}} Samples
 * @typedef {Samples & {branches: Branches}} Counts
 * @typedef {{matched: number, truncated: boolean}} List
 * @typedef {{since_ms: number, until_ms: number, window_ms: number, hint?: string | null,
 *   partial: {reason: string, message: string}[]}} Coverage
 * @typedef {Coverage & Samples & {total: Branches}} Totals
 *
 * @typedef {object} Status
 * @property {string} source
 * @property {string} source_reason
 * @property {Measure} effective_frequency_hz
 * @property {boolean} throttled
 * @property {Measure} cpus
 * @property {number} lost_samples
 * @property {{since_ms: number, until_ms: number, problem: string | null}} history
 * @property {{truncated: boolean} | null} replay
 *
 * @typedef {Counts & {pid: number, run: Measure, end_time_ms: Measure, comm: string | null,
 *   exe: string | null, uid: Measure, cgroup: string | null, unit: string | null,
 *   container: string | null, pod: string | null, exited: boolean, owner: boolean,
 *   has_regions: boolean}} Process
 * @typedef {Counts & {name: string | null, processes: number}} Group
 * @typedef {List & Totals & {processes: Process[]}} Processes
 * @typedef {List & Totals & {by: string, groups: Group[]}} Groups
 *
 * @typedef {{time_ms: number, sampled_ms: number, samples: Measure, kernel_samples: Measure,
 *   cpu_ns: Measure, branches: Branches | null}} Point
 * @typedef {Coverage & {step_ms: number, points: Point[],
 *   groups: {name: string | null, samples: Measure[], cpu_ns: Measure[]}[]}} History
 *
 * @typedef {{name: string | null, module: string | null, offset?: string | null, jit?: boolean,
 *   kernel?: boolean, missing?: boolean}} Label
 * @typedef {Label & Counts & {total_samples: number, total_cpu_ns: Measure}} Func
 * @typedef {List & Totals & {functions: Func[]}} Functions
 * @typedef {{parent: Measure[], function: number[], samples: number[], total_samples: number[],
 *   base_samples?: number[], base_total_samples?: number[], changed?: number[]}} Columns
 * @typedef {List & {functions: Label[], columns: Columns}} Tree
 * @typedef {Tree & Coverage & Samples} Stacks
 *
 * @typedef {{from: string, to: string, type: string | null, count: number, site_count: number,
 *   not_taken: Measure, mispredicted: Measure, miss_estimate?: Measure, miss_cost_ns?: Measure,
 *   from_function: string | null, from_offset: Measure, from_module: string | null,
 *   to_function: string | null, to_offset: Measure, to_module: string | null}} Edge
 * @typedef {List & Coverage & {total: Branches, dropped: number, branches: Edge[]}} Edges
 *
 * @typedef {{share: Measure, base_share: Measure, noise: Measure, changed: boolean}} Change
 * @typedef {Label & Change & {total_share: Measure, base_total_share: Measure,
 *   total_changed: boolean}} FunctionChange
 * @typedef {Change & {caller: string | null, caller_module: string | null, callee: string | null,
 *   callee_module: string | null}} CallChange
 * @typedef {List & Totals & {base: Totals, verdict: string, message: string, tree?: Tree,
 *   functions: FunctionChange[], calls: CallChange[], mix: (Change & {name: string})[]}} Diff
 *
 * @typedef {{kind: string, estimate: boolean, text: string, next_step: string,
 *   cost_share: number, command: string, source: string | null,
 *   place: {function: string | null, module: string | null} | null}} Finding
 * @typedef {{name: string, location: string | null, count: number, total_ns: number,
 *   self_ns: number, p50_ns: Measure, p99_ns: Measure, max_ns: Measure}} Region
 * @typedef {List & {regions: Region[], incomplete: boolean, dropped: number}} Regions
 *
 * What `perfctl annotate --json` prints, and the gateway's own replies.
 * @typedef {{samples?: number, taken?: Measure, not_taken?: Measure, mispredicted?: Measure,
 *   miss_estimate?: Measure, miss_cost_ns?: Measure}} Figures
 * @typedef {Figures & {file: string, line: number, indent: number, text: string | null}} Line
 * @typedef {Figures & {address: string, text: string, line?: number, indirect?: boolean,
 *   targets?: {function: string | null, module: string | null, count: number}[]}} Instruction
 * @typedef {Coverage & {samples: number, stray_branches: number, lines: Line[],
 *   blocks: {runs: number | null, instructions: Instruction[]}[]}} Annotation
 * @typedef {{files: string[], base_files: string[], sees_all: boolean,
 *   formats: {name: string, needs_binary: boolean}[]}} Config
 */

export {};
