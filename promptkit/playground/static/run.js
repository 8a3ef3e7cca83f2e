// The Run view: starts and stops runs, and follows the one that the address names.
import { address, readAddress } from "./address.js";
import { $, ask, causeOf, isUnanswered, say } from "./dom.js";
import { clearRun, copyAnswer, draw, markUnknown, showRunning } from "./run-agents.js";
import { showHistory } from "./run-history.js";
import { showTally } from "./run-labels.js";

const POLL_MILLISECONDS = { running: 150, idle: 1500 };
const NO_SERVER = "The server is not answering, so this may be out of date.";
let hasModel = false;
let runningId = null;
// The run on the page, and how far its journal has been read.
let shown = null;
let timer = null;
let latestRefresh = 0;

export function setLibrary({ model }) {
  hasModel = Boolean(model);
  $("no-model").hidden = hasModel;
  $("runner").hidden = !hasModel;
  $("model").textContent = model ?? "";
  refresh();
}

function setRunning(id) {
  if (runningId && !id) say($("task-problem"), "");
  runningId = id;
  // Not on Run, where a second Enter that was meant for Stop would start the task again.
  if (!id && document.activeElement === $("stop")) $("run-form").focus({ preventScroll: true });
  $("stop").hidden = !id;
  // A disabled button would drop the focus.
  $("start").ariaDisabled = String(Boolean(id));
}

function showRun(run, { updates, next }, from) {
  if (from === 0) clearRun();
  updates.forEach(draw);
  shown = { id: run.id, next, hasEnded: run.status !== "running" };
  showRunning(run.running);
  showTally($("tally"), run.children);
}

async function load() {
  const history = await ask("runs");
  const wanted = readAddress().kind;
  const run = wanted ? history.runs.find(({ id }) => id === wanted) : history.runs[0];
  const isShown = run && run.id === shown?.id;
  const from = isShown ? shown.next : 0;
  const hasNews = run && !(isShown && shown.hasEnded);
  return { history, wanted, run, from, journal: hasNews ? await ask(`runs/${run.id}?from=${from}`) : null };
}

function showLoaded({ history, wanted, run, from, journal }) {
  if (journal) showRun(run, journal, from);
  $("shown-run").hidden = !run;
  $("no-run").hidden = Boolean(run || wanted);
  say($("run-problem"), wanted && !run ? "That run is no longer kept." : "");
  showHistory(history, run?.id);
  setRunning(history.runs.find(({ status }) => status === "running")?.id);
}

function showLost(error) {
  // If the server answers again, a run that was under way is drawn anew.
  if (!shown?.hasEnded) shown = null;
  markUnknown();
  setRunning(null);
  say($("run-problem"), isUnanswered(error) ? NO_SERVER : error.message);
}

export async function refresh() {
  clearTimeout(timer);
  const number = ++latestRefresh;
  if (!hasModel || $("view-run").hidden) return;
  const loaded = await load().catch((error) => ({ error }));
  if (number !== latestRefresh) return;
  if (loaded.error) showLost(loaded.error);
  else showLoaded(loaded);
  timer = setTimeout(refresh, POLL_MILLISECONDS[runningId ? "running" : "idle"]);
}

async function send(route, body) {
  try {
    say($("task-problem"), "");
    return await ask(route, body);
  } catch (error) {
    say($("task-problem"), causeOf(error));
    return null;
  }
}

$("run-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!$("task").value.trim()) {
    say($("task-problem"), "Write a task first.");
    $("task").focus();
    return;
  }
  const run = await send("runs", { task: $("task").value });
  if (!run) return;
  setRunning(run.id);
  location.hash = address(["run", run.id]);
  scrollTo(0, 0);
});
$("task").addEventListener("input", () => say($("task-problem"), ""));
$("task").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("run-form").requestSubmit();
});
$("stop").addEventListener("click", async () => {
  await send("runs/stop", { id: runningId });
  refresh();
});
$("reuse-task").addEventListener("click", () => {
  $("task").value = $("run-task").textContent;
  $("task").focus();
});
$("copy-answer").addEventListener("click", ({ target }) => copyAnswer(target));
