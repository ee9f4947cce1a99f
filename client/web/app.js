// Polls perfd, and shows the page that the address asks for.

import { ApiError, get } from "./api.js";
import { html, update } from "./dom.js";
import { count } from "./format.js";
import { overviewPage } from "./overview.js";
import { backLink, processPage } from "./process.js";
import { address, setting } from "./state.js";
import { empty } from "./widgets.js";

/** @typedef {{title: string, content: import("./dom.js").Child[]}} Page */

const POLL_MS = 2000;

const [statusLine, alertLine, page, pauseButton, themeButton] = [
  "status",
  "alert",
  "page",
  "pause",
  "theme",
].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));

let paused = false;
let timer = 0;
let latest = 0; // Numbers the refreshes, so that a slow one cannot overwrite a newer one.
let shownPid = setting("pid");

/** @param {import("./api.js").Status} status */
function describe(status) {
  const facts = [
    status.replay ? "Replay" : `${status.source} branch stacks`,
    status.replay?.truncated && "the file is truncated",
    !status.replay && `${count(status.effective_frequency_hz)} Hz on ${count(status.cpus)} CPUs`,
    status.throttled && "throttled",
    status.lost_samples > 0 && `${count(status.lost_samples)} samples lost`,
  ];
  return html("span", { title: status.source_reason }, facts.filter(Boolean).join(" · "));
}

/** @param {import("./api.js").Status} status @returns {Promise<Page>} */
async function loadPage(status) {
  const pid = setting("pid");
  try {
    return await (pid === null ? overviewPage(status) : processPage(status, Number(pid)));
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === "unavailable") throw error;
    return { title: "perfd", content: [html("h1", {}, backLink()), empty(`${error.message}.`)] };
  }
}

/** @param {import("./api.js").Status} status @param {Page} loaded */
function showPage(status, { title, content }) {
  document.title = title;
  update(statusLine, describe(status));
  update(alertLine);
  update(page, ...content);
  page.classList.remove("stale");
  if (shownPid !== setting("pid")) scrollTo(0, 0);
  shownPid = setting("pid");
}

/** @param {unknown} error */
function showFailure(error) {
  const cause = error instanceof Error ? error.message : String(error);
  update(statusLine, "Not connected");
  update(alertLine, html("p", {}, html("strong", {}, "No fresh data: "), `${cause}.`));
  page.classList.add("stale");
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    const status = await get("status");
    const loaded = await loadPage(status);
    if (turn === latest) showPage(status, loaded);
  } catch (error) {
    if (turn === latest) showFailure(error);
  }
  if (turn === latest) timer = setTimeout(poll, POLL_MS);
}

function poll() {
  if (!paused && !document.hidden) refresh();
}

pauseButton.addEventListener("click", () => {
  paused = !paused;
  pauseButton.setAttribute("aria-pressed", String(paused));
  poll();
});

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.classList.toggle("dark", theme ? theme === "dark" : systemDark.matches);
}

themeButton.addEventListener("click", () => {
  const dark = !document.documentElement.classList.contains("dark");
  if (dark === systemDark.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", dark ? "dark" : "light");
  applyTheme();
});

page.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  history.replaceState(null, "", address({ filter: target.value || null }));
  refresh();
});

addEventListener("keydown", (event) => {
  const filter = document.getElementById("filter");
  if (event.key !== "/" || !filter || event.target === filter) return;
  event.preventDefault();
  filter.focus();
});

addEventListener("hashchange", () => {
  const filter = document.getElementById("filter");
  if (filter instanceof HTMLInputElement) filter.value = setting("filter") ?? "";
  refresh();
});

document.addEventListener("visibilitychange", poll);
systemDark.addEventListener("change", applyTheme);
applyTheme();
refresh();
