// perfd's replies, as docs/api.md describes them.

/**
 * @typedef {object} Branches
 * @property {number} total
 * @property {number} unknown
 * @property {Record<string, number>} types
 * @property {number} cross_4k
 * @property {number} cross_2m
 * @property {number | null} cond_not_taken
 * @property {number | null} mispredicted
 *
 * @typedef {{samples: number, kernel_samples: number}} Samples
 * @typedef {Samples & {cpu_ns: number, branches: Branches}} Counts
 * @typedef {{matched: number, truncated: boolean}} List
 *
 * @typedef {object} Status
 * @property {string} source
 * @property {string} source_reason
 * @property {number | null} effective_frequency_hz
 * @property {boolean} throttled
 * @property {number | null} cpus
 * @property {number} start_time_ms
 * @property {number} time_ms
 * @property {number} lost_samples
 * @property {{truncated: boolean} | null} replay
 *
 * @typedef {Counts & {pid: number, start_time_ms: number, comm: string | null, exe: string | null,
 *   uid: number | null, cgroup: string | null, unit: string | null, exited: boolean,
 *   owner: boolean, has_regions: boolean}} Process
 * @typedef {Counts & {name: string | null, processes: number}} Group
 * @typedef {List & Samples & {window_ms: number, cpu_ns: number, total: Branches,
 *   processes?: Process[], groups?: Group[]}} Overview
 * @typedef {{step_ms: number, time_ms: number, points: (Counts & {time_ms: number})[]}} History
 * @typedef {Samples & {name: string | null, module: string | null, branches: Branches}} Func
 * @typedef {List & Samples & {hint: string | null, functions: Func[]}} Functions
 *
 * @typedef {{from: string, to: string, type: string | null, count: number, site_count: number,
 *   not_taken: number | null, mispredicted: number | null,
 *   from_function: string | null, from_offset: number | null, from_module: string | null,
 *   to_function: string | null, to_offset: number | null, to_module: string | null}} Edge
 * @typedef {List & {total: Branches, branches: Edge[]}} Edges
 * @typedef {{caller: string | null, caller_module: string | null, callee: string | null,
 *   callee_module: string | null, count: number}} Call
 * @typedef {{kind: string, estimate: boolean, text: string, next_step: string}} Finding
 * @typedef {{name: string, location: string | null, count: number, total_ns: number,
 *   self_ns: number, p50_ns: number | null, p99_ns: number | null, max_ns: number | null}} Region
 * @typedef {List & {regions: Region[]}} Regions
 */

export class ApiError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} path Below /v1/.
 * @param {Record<string, string | number | null | undefined>} parameters
 * @returns {Promise<any>}
 */
export async function get(path, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== null && value !== undefined) query.set(name, String(value));
  }
  const response = await fetch(`v1/${path}?${query}`).catch(() => {
    throw new ApiError("unavailable", "perfctl web has stopped. Run it again for a new address");
  });
  const reply = await response.json();
  if (!response.ok) throw new ApiError(reply.error.code, reply.error.message);
  return reply;
}
