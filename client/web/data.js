// Fetches what the page asks for. A view names each reply that it needs with use(), and is drawn
// again whenever one arrives. Meanwhile it gets the one before, so nothing jumps or flickers.

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

/**
 * @template Reply
 * @typedef {object} Slot
 * @property {Reply | null} reply
 * @property {ApiError | null} error
 * @property {boolean} isOutdated The reply is for what the user has since changed.
 */

/**
 * @typedef {Slot<any> & {url: string, place: string, loading: AbortController | null,
 *   isUsed: boolean}} Entry
 */

// Browsers open six connections to a host. Some stay free, so that app.js's poll() never queues.
const AT_ONCE = 4;
const TIMEOUT_MS = 130000;

export class ApiError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {string} path @param {Parameters} parameters */
export function urlOf(path, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== null && value !== undefined) query.set(name, String(value));
  }
  return `${path}?${query}`;
}

/**
 * @template Result
 * @param {string} url @param {(response: Response) => Promise<Result>} read
 * @param {number} timeoutMs @param {AbortController} control
 * @returns {Promise<Result>}
 */
export async function request(url, read, timeoutMs = TIMEOUT_MS, control = new AbortController()) {
  const timer = setTimeout(() => control.abort(), timeoutMs);
  try {
    const response = await fetch(url, { signal: control.signal });
    if (response.ok) return await read(response);
    const { error } = await response.json();
    throw new ApiError(error.code, error.message);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(
      "unavailable",
      control.signal.aborted
        ? "perfctl web, or perfd behind it, does not answer"
        : "perfctl web has stopped. Run it again for a new address",
    );
  } finally {
    clearTimeout(timer);
  }
}

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {(() => Promise<void>)[]} */
const queue = [];
let running = 0;

function runQueue() {
  for (let job; running < AT_ONCE && (job = queue.shift()); running++) {
    job().finally(() => {
      running--;
      runQueue();
    });
  }
}

/** @param {Entry} entry */
function load(entry) {
  const control = new AbortController();
  const place = location.hash;
  entry.loading?.abort();
  entry.loading = control;
  queue.push(async () => {
    /** @type {Pick<Entry, "reply" | "error">} */
    const outcome = await request(
      entry.url,
      (response) => response.json(),
      TIMEOUT_MS,
      control,
    ).then(
      (reply) => ({ reply, error: null }),
      // Without a connection, the last reply stays under the page's warning if it still applies.
      (error) => ({
        reply: error.code === "unavailable" && entry.place === place ? entry.reply : null,
        error,
      }),
    );
    if (entry.loading !== control) return;
    Object.assign(entry, outcome, { loading: null, place });
    dispatchEvent(new Event("arrival"));
  });
  runQueue();
}

/**
 * @param {string} name Of the slot, whose replies all have one shape.
 * @param {string} path @param {Parameters} parameters
 * @returns {Slot<any>}
 */
export function use(name, path, parameters = {}) {
  const url = urlOf(path, parameters);
  const entry = entries.get(name) ?? {
    reply: null,
    error: null,
    isOutdated: false,
    url: "",
    place: "",
    loading: null,
    isUsed: true,
  };
  entries.set(name, entry);
  if (entry.url !== url) {
    entry.url = url;
    load(entry);
  }
  if (!entry.loading) entry.place = location.hash;
  entry.isUsed = true;
  entry.isOutdated = entry.place !== location.hash;
  return entry;
}

/** Forgets what has not been used since the last call. */
export function dropUnused() {
  for (const [name, entry] of entries) {
    if (!entry.isUsed) {
      entry.loading?.abort();
      entry.loading = null;
      entries.delete(name);
    }
    entry.isUsed = false;
  }
}

export function isLoading() {
  return [...entries.values()].some((entry) => entry.loading);
}

/** Reloads transient failures, replies that wait for names, and routes whose URL has no range. */
export function reloadTransient() {
  for (const entry of entries.values()) {
    /** @type {import("./api.js").Coverage["partial"]} */
    const partial = entry.reply?.partial ?? [];
    const hasFailed = ["unavailable", "busy"].includes(entry.error?.code ?? "");
    const isTimeless = entry.url.startsWith("v1/processes/");
    if (
      !entry.loading &&
      (hasFailed || isTimeless || partial.some(({ reason }) => reason === "waiting"))
    ) {
      load(entry);
    }
  }
}
