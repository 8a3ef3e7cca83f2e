import { address, readAddress, rememberInLink } from "./address.js";
import * as cases from "./cases.js";
import { $, ask, counted, el, isUnanswered, keyed, link, redraw } from "./dom.js";
import * as library from "./library.js";
import * as match from "./match.js";
import * as review from "./review.js";
import * as run from "./run.js";

const POLL_MILLISECONDS = 500;
const ERRORS_SHOWN = 2;
const VIEWS = {
  match: { title: "Match", field: "query", open: match.open },
  library: { title: "Library", field: "search", open: library.open, reveal: library.revealSearch },
  cases: { title: "Cases", field: "case-search", open: cases.open },
  review: { title: "Review", field: "review-search", start: "review-card", open: review.open },
  run: { title: "Run", field: "task", open: run.refresh },
};
let view = null;
let seen = {};
let summary = "Loading…";

function route() {
  const wanted = readAddress();
  const before = view;
  view = Object.hasOwn(VIEWS, wanted.view) ? wanted.view : "match";
  document.title = `${VIEWS[view].title} · promptkit playground`;
  document.body.dataset.view = view;
  for (const tab of document.querySelectorAll("nav a")) {
    $(`view-${tab.dataset.view}`).hidden = tab.dataset.view !== view;
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  if (view === wanted.view) rememberInLink(view, location.hash);
  if (view !== before) scrollTo(0, 0);
  // The link that was followed may have gone with its view, and Tab would start from nowhere.
  const hasLostFocus = before && view !== before && !document.activeElement.closest("header");
  if (hasLostFocus) $(VIEWS[view].start ?? VIEWS[view].field).focus({ preventScroll: true });
  VIEWS[view].open?.(wanted);
}

function showNotices({ findings, assets, problem, is_starter: isStarter }) {
  const errors = findings.filter((finding) => finding.severity === "error");
  const placed = (finding) => {
    const asset = finding.path && assets.find((each) => each.path === finding.path);
    const parts = asset ? [asset.kind, asset.name] : ["file", finding.file];
    const place = link(address(["library", ...parts], { line: finding.line }), "", finding.location);
    return el("p", "error", keyed(finding.location, place), ` ${finding.message}`);
  };
  const all = link(address(["library"], { severity: "error" }), "", `See all ${errors.length} errors`);
  const init = el("code", "", "promptkit init");
  redraw($("notices"), [
    problem && el("p", "error", problem),
    ...errors.slice(0, ERRORS_SHOWN).map(placed),
    errors.length > ERRORS_SHOWN && el("p", "error", keyed("all", all)),
    isStarter && el("p", "", "This is the starter library. Run ", init, " to get a copy that you can edit."),
  ]);
}

async function loadLibrary() {
  const loaded = await ask("library");
  showNotices(loaded);
  for (const part of [match, library, cases, review, run]) part.setLibrary(loaded);
  const skills = loaded.assets.filter((asset) => asset.kind === "skill").length;
  const counts = `${counted(skills, "skill")}, ${counted(loaded.assets.length - skills, "agent")}`;
  summary = loaded.is_starter ? `Starter: ${counts}` : `Watching ${counts}`;
}

async function followFiles() {
  let trouble = null;
  try {
    const latest = await ask("version");
    if (latest.version !== seen.version) {
      // Linting a large library takes seconds, and the match need not wait for it.
      match.refresh();
      await loadLibrary();
    }
    if (latest.cases !== seen.cases) cases.refresh();
    seen = latest;
  } catch (error) {
    trouble = isUnanswered(error) ? "The server is not answering" : error.message;
    if (isUnanswered(error)) seen = {};
  }
  if ($("status").textContent !== (trouble ?? summary)) $("status").textContent = trouble ?? summary;
  $("status").classList.toggle("lost", Boolean(trouble));
  setTimeout(followFiles, POLL_MILLISECONDS);
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
});
// While an input method composes, the keys are its own. Safari tells its last Enter only by this code.
addEventListener("keydown", (event) => {
  if (event.isComposing || event.keyCode === 229) event.stopImmediatePropagation();
}, { capture: true });
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    VIEWS[view].reveal?.();
    $(VIEWS[view].field).focus();
  }
});
addEventListener("hashchange", route);
route();
followFiles();
