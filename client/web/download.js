// Saves the selection in any format that `perfctl export` writes, or as a flame graph.

import { request, urlOf, use } from "./data.js";
import { html } from "./dom.js";
import { counted, day, timeOfDay } from "./format.js";
import { context, selection } from "./selection.js";
import { choice, setting } from "./state.js";
import * as ui from "./widgets.js";

/** @type {Record<string, [string, string]>} Each one's suffix, and what it is for. */
const FORMATS = {
  perfd: ["perfd", "A recording file, for perfctl --from and perfctl diff"],
  flame: ["html", "A flame graph in one page"],
  folded: ["folded.txt", "Folded stacks, for speedscope and other viewers"],
  pprof: ["pb.gz", "For go tool pprof"],
  clang: ["prof", "For clang's and rustc's sample-based PGO"],
  gcc: ["afdo", "For GCC's -fauto-profile"],
  go: ["pgo", "For go build -pgo"],
  bolt: ["bolt.txt", "For llvm-bolt"],
  propeller: ["propeller.pb", "For Propeller's generator of layouts"],
  llvm: ["llvm.txt", "Ranges and branches, for llvm-profgen"],
  autofdo: ["autofdo.txt", "Ranges and branches, for AutoFDO's tools"],
  "autofdo-offsets": ["autofdo.txt", "The same, by offset in the file"],
  "perf-script": ["script.txt", "Branch stacks, as perf script prints them"],
};

let outcome = { text: "", hasFailed: false };

/** @param {string} text @param {boolean} hasFailed */
function report(text, hasFailed) {
  outcome = { text, hasFailed };
  dispatchEvent(new Event("arrival"));
}

/** Whether the selection leaves open whose samples an export holds. */
function canChooseUsers() {
  const { uid, pid } = selection();
  return context.config.sees_all && !context.isReplay && uid === undefined && pid === undefined;
}

/** As with `perfctl export`, it holds only the caller's own samples unless they ask for more. */
function exported() {
  return { uid: canChooseUsers() && setting("users") === "all" ? "all" : null, ...selection() };
}

function usersCard() {
  const users = choice("users", [null, "all"]);
  const options = ui.settingChoices("Whose samples", "users", users, [
    [null, "Your own"],
    ["all", "All users"],
  ]);
  const meaning = users
    ? ui.note("Anyone can forge a build id, so any user can influence an optimizer's profile.")
    : ui.muted("A file holds only your own samples, except a flame graph, which has everyone's.");
  return ui.card("users", "Whose samples", [options], meaning);
}

/** @param {string} format */
export async function download(format) {
  const picker = document.getElementById("binary");
  const needsBinary = context.config.formats.find(({ name }) => name === format)?.needs_binary;
  const binary = needsBinary && picker instanceof HTMLSelectElement ? picker.value || null : null;
  const url =
    format === "flame"
      ? urlOf("flame", selection())
      : urlOf("export", { ...exported(), format, binary });
  const until = Number(selection().until);
  const stem = `${binary?.split("/").pop() ?? "perfd"}-${day(until)}-${timeOfDay(until).replaceAll(":", "")}`;
  const name = `${stem}.${FORMATS[format]?.[0] ?? format}`;

  report(`Writing ${name}…`, false);
  try {
    const { blob, notes } = await request(url, async (response) => ({
      blob: await response.blob(),
      notes: response.headers.get("Perfd-Notes") ?? "",
    }));
    const href = URL.createObjectURL(blob);
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    const text = new TextDecoder().decode(Uint8Array.from(notes, (byte) => byte.charCodeAt(0)));
    report(`Saved ${name}. ${text && ui.sentence(text)}`, false);
  } catch (error) {
    report(ui.sentence(error instanceof Error ? error.message : String(error)), true);
  }
}

/** @param {string[]} formats */
function buttons(formats) {
  const items = formats.flatMap((format) => [
    html(
      "button",
      { type: "button", "data-download": format, "data-key": `download ${format}` },
      format,
    ),
    ui.muted(FORMATS[format]?.[1] ?? ""),
  ]);
  return html("div", { class: "formats" }, ...items);
}

/** @type {{path: string, samples: number}[]} Once listed, a binary keeps its place in the menu. */
let binaries = [];
let listedFor = "";

function binaryPicker() {
  /** @type {import("./data.js").Slot<{profiles: {kind: string, path: string, samples: number}[]}>} */
  const { reply, isOutdated } = use("binaries", "v1/profiles", { ...exported(), limit: 200 });
  if (listedFor !== location.hash) binaries = [];
  listedFor = location.hash;
  for (const profile of reply && !isOutdated ? reply.profiles : []) {
    if (profile.kind === "file" && !binaries.some(({ path }) => path === profile.path))
      binaries.push(profile);
  }
  const options = binaries.map(({ path, samples }) =>
    html("option", { value: path }, `${path} (${counted(samples, "sample")})`),
  );
  if (options.length === 0) return ui.muted(reply ? "No binary has samples." : "Loading…");
  return html("label", {}, "Binary ", html("select", { id: "binary" }, ...options));
}

export function downloadView() {
  const { formats } = context.config;
  /** @param {boolean} wanted */
  const named = (wanted) =>
    formats.filter((format) => format.needs_binary === wanted).map(({ name }) => name);
  const status = html(
    "p",
    { id: "downloaded", role: "status", class: outcome.hasFailed ? "note" : "" },
    outcome.text,
  );
  return [
    canChooseUsers() && usersCard(),
    status,
    html(
      "div",
      { id: "download", class: "pair" },
      ui.card("viewers", "For a viewer", [], buttons([...named(false), "flame"])),
      ui.card("optimizers", "For an optimizer", [], binaryPicker(), buttons(named(true))),
    ),
  ];
}
