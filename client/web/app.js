// The dashboard: draws the page that the address asks for, and keeps it up to date.
//
// What is shown follows from the address (state.js) and a cache of replies (data.js). draw() builds
// the whole page from those, and dom.js patches in only what differs. Names from profiled programs
// are untrusted, and never become markup. A framework was rejected: it would need a build step,
// and perfctl embeds these files as they are.

import { branchesView } from "./branches.js";
import { revealLine } from "./code.js";
import { compareView } from "./compare.js";
import { baseCard, noteFilterKind, selectionCard, submitForm, toggleForm } from "./controls.js";
import { dropUnused, isLoading, reloadTransient, request } from "./data.js";
import { detailsView } from "./details.js";
import { focusKey, html, update } from "./dom.js";
import { download, downloadView } from "./download.js";
import { findingsView } from "./findings.js";
import { count, counted, functionKey, functionName, timeOfDay } from "./format.js";
import { processesView, regionsCard } from "./processes.js";
import { graph, profileView } from "./profile.js";
import {
  chosenFunction,
  context,
  filters,
  isComparing,
  range,
  invalidSettings,
} from "./selection.js";
import { amend, choice, link, rememberPlace, setting } from "./state.js";
import { describeRange, summary } from "./summary.js";
import { setUpTheme } from "./theme.js";
import * as ui from "./widgets.js";

const POLL_MS = 2000;
const STATUS_TIMEOUT_MS = 4000;
const TYPING_MS = 150;

// A range that ends now advances once time has moved by this share of its length, and by at least
// REST_FACTOR times what the last load took, to spare perfd.
const MOVE_AFTER_SHARE = 1 / 300;
const REST_FACTOR = 5;

const [statusLine, alertLine, page, pauseButton, themeButton] = [
  "status",
  "alert",
  "page",
  "pause",
  "theme",
].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));

function firstView() {
  const chosen = chosenFunction();
  return [
    ...(isComparing() ? compareView() : [profileView()]),
    chosen && detailsView(chosen),
    regionsCard(),
  ];
}

/** @type {[string | null, string, () => import("./dom.js").Child[]][]} */
const VIEWS = [
  [null, "Profile", firstView],
  ["processes", "Processes", processesView],
  ["branches", "Branches", branchesView],
  ["findings", "Findings", findingsView],
  ["download", "Download", downloadView],
];

const live = {
  /** @type {import("./api.js").Status | null} */
  status: null,
  /** @type {string | null} Why perfd cannot be reached. */
  failure: null,
  heardAt: 0,
  isPaused: false,
  loadStartedAt: 0,
  loadMs: 0,
};

/** @type {{scroll: number, key: string | null} | "details" | null} Where to take the user. */
let destination = null;
let shownFunction = "";
let shownCode = "";
let drawTimer = 0;
let typingTimer = 0;

/** @param {import("./api.js").Status} status */
function describeSource(status) {
  const facts = [
    status.replay ? "Replay" : `${status.source} source`,
    status.replay?.truncated && "the file is truncated",
    !status.replay &&
      `${count(status.effective_frequency_hz)} Hz on ${counted(status.cpus, "CPU")}`,
    status.throttled && "throttled",
    status.lost_samples > 0 && `${counted(status.lost_samples, "sample")} lost`,
    status.history.problem && `history is not being written: ${status.history.problem}`,
    live.isPaused && `paused at ${timeOfDay(context.clock.until)}`,
  ];
  return html("span", { title: status.source_reason }, facts.filter(Boolean).join(" · "));
}

function alerts() {
  const since = live.heardAt ? ` since ${timeOfDay(live.heardAt)}` : "";
  return [
    live.failure &&
      html("p", {}, html("strong", {}, `No fresh data${since}: `), `${live.failure}.`),
    ...invalidSettings().map((name) =>
      html(
        "p",
        {},
        `The address has ${name}=`,
        ui.name(setting(name) ?? ""),
        ", which makes no sense and is ignored. ",
        /window|shift/.test(name) && "It takes a number with ms, s, m, h, d, w, M (months) or y. ",
        link({ [name]: null }, {}, "Remove it"),
      ),
    ),
  ];
}

function content() {
  const view = choice(
    "view",
    VIEWS.map(([value]) => value),
  );
  const tabs = VIEWS.map(([value, text]) =>
    link({ view: value }, { "aria-current": value === view, "data-key": `view ${text}` }, text),
  );
  const totals = ui.useTotals().reply;
  const isWhole = setting("names") === "whole";
  return [
    selectionCard(),
    view === null && isComparing() && baseCard(),
    summary(),
    html(
      "div",
      { id: "views", class: "bar" },
      html("nav", { class: "tabs", "aria-label": "Views" }, ...tabs),
      html("span", { id: "covered", class: "muted" }, totals && describeRange(totals)),
      link(
        { names: isWhole ? null : "whole" },
        { class: "button", "aria-current": isWhole, "data-key": "names" },
        "Whole names",
      ),
    ),
    ...(VIEWS.find(([value]) => value === view)?.[2]() ?? []),
  ];
}

/** Restores the scroll position and focus. Done after each reply, since the page may still grow. */
function arrive() {
  const title = document.getElementById("details-title");
  if (destination === "details") {
    title?.focus({ preventScroll: true });
    title?.scrollIntoView();
  } else if (destination) {
    focusKey(destination.key);
    scrollTo(0, destination.scroll);
  }
  if (!isLoading()) destination = null;

  const code = document.querySelector("#code table") ? `${shownFunction} ${setting("line")}` : "";
  if (code !== shownCode) revealLine();
  shownCode = code;
}

function draw() {
  const { status, failure } = live;
  const chosen = chosenFunction();
  drawTimer = 0;
  update(statusLine, status && !failure ? describeSource(status) : "Not connected");
  update(alertLine, ...alerts());
  page.classList.toggle("stale", failure !== null);
  pauseButton.hidden = context.isReplay;
  if (!status) return;

  update(page, ...content());
  dropUnused();
  document.title = [chosen && functionName(chosen), ...Object.values(filters("")), "perfd"]
    .filter(Boolean)
    .join(" · ");
  page.dataset.state = isLoading() ? "loading" : "ready";
  if (isLoading()) live.loadStartedAt ||= performance.now();
  else if (live.loadStartedAt)
    [live.loadMs, live.loadStartedAt] = [performance.now() - live.loadStartedAt, 0];
  arrive();
}

function drawSoon() {
  if (!drawTimer) drawTimer = setTimeout(draw);
}

/**
 * Advances context.clock to the end of perfd's history, unless that is too soon or it is paused.
 */
function moveClock() {
  if (!live.status || live.isPaused) return;
  const { history, replay } = live.status;
  const { clock } = context;
  // A second that is still filling would give each part of the page a different count.
  const until = replay
    ? history.until_ms + 1
    : Math.max(Math.floor(history.until_ms / 1000) * 1000, history.since_ms + 1);
  const shown = range();
  const length = shown.until < clock.until ? 0 : clock.until - Math.max(shown.since, clock.since);
  const rest = Math.max(length * MOVE_AFTER_SHARE, live.loadMs * REST_FACTOR);
  if (clock.until && Math.abs(until - clock.until) < rest) return;
  context.clock = { since: history.since_ms, until };
}

async function poll() {
  /** @param {string} url */
  const get = (url) => request(url, (response) => response.json(), STATUS_TIMEOUT_MS);
  if (!document.hidden || !live.status) {
    try {
      const [status, config] = await Promise.all([
        get("v1/status"),
        live.status ? context.config : get("config"),
      ]);
      Object.assign(live, { status, failure: null, heardAt: Date.now() });
      Object.assign(context, { config, isReplay: status.replay !== null });
      if (!isLoading()) moveClock();
      if (!live.isPaused) reloadTransient();
    } catch (error) {
      live.failure = error instanceof Error ? error.message : String(error);
    }
    draw();
  }
  setTimeout(poll, POLL_MS);
}

function navigate() {
  const chosen = chosenFunction();
  const key = chosen && setting("view") === null ? functionKey(chosen) : "";
  destination = history.state ?? (key && key !== shownFunction ? "details" : null);
  shownFunction = key;
  live.loadMs = 0;
  if (!key) moveClock();
  draw();
  for (const form of document.forms) form.reset();
  for (const input of page.querySelectorAll("input")) {
    if (input.dataset.setting) input.value = setting(input.dataset.setting) ?? "";
  }
}

function listenToPage() {
  addEventListener("click", ({ target }) => {
    const control = target instanceof Element && target.closest("a, button");
    if (!(control instanceof HTMLElement)) return;
    const { opens, download: format } = control.dataset;
    if (control instanceof HTMLAnchorElement) rememberPlace();
    if (format) download(format);
    if (!opens) return;
    toggleForm(opens);
    draw();
    /** @type {HTMLElement | null} */ (document.querySelector(`#${opens} [name]`))?.focus();
  });
  page.addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.target instanceof HTMLFormElement) submitForm(event.target);
  });
  page.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.form) {
      noteFilterKind(target.form);
      drawSoon();
    }
    if (!(target instanceof HTMLInputElement) || !target.dataset.setting) return;
    const changes = { [target.dataset.setting]: target.value || null };
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => amend(changes), TYPING_MS);
  });
  addEventListener("keydown", (event) => {
    const search = page.querySelector("input[type=search]");
    if (event.key === "Enter" && event.target === document.getElementById("find"))
      graph.selectNextMatch();
    if (
      event.key !== "/" ||
      !(search instanceof HTMLElement) ||
      event.target instanceof HTMLInputElement
    )
      return;
    event.preventDefault();
    search.focus();
  });
  // Once the user scrolls or types, arrive() must not move the page any more.
  for (const type of ["wheel", "touchmove", "keydown", "pointerdown"]) {
    addEventListener(type, () => (destination = null), { passive: true, capture: true });
  }
}

pauseButton.addEventListener("click", () => {
  live.isPaused = !live.isPaused;
  pauseButton.setAttribute("aria-pressed", String(live.isPaused));
  moveClock();
  draw();
});

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("amend", drawSoon);
addEventListener("arrival", drawSoon);
listenToPage();
setUpTheme(themeButton);
navigate();
poll();
