// The Review view: a log's requests one at a time, each labelled with one key.
import { $, ask, causeOf, counted, el, say } from "./dom.js";
import * as progress from "./review-progress.js";

const MOST_FOUND = 5;
let library = null;
let shown = null;
let choices = [];
// What Enter saves. It is the proposal until the user ticks something.
let ticked = new Set();
let hasTicked = false;
let saving = null;
let latestLoad = 0;

const isOpen = () => document.body.dataset.view === "review" && library?.has_log;
const listed = (names) => names.join(", ") || "nothing";

export function setLibrary(loaded) {
  const isFirst = !library;
  library = loaded;
  $("no-log").hidden = library.has_log;
  $("review-card").hidden = $("review-side").hidden = !library.has_log;
  if (isFirst) open();
  else if (isOpen()) learn();
}

export async function open() {
  if (!isOpen()) return;
  $("review-card").focus({ preventScroll: true });
  await load();
  learn({ rereadsLog: true });
}

async function learn(options) {
  await progress.refresh(options);
  if (!saving) load({ keepsRequest: true });
}

// A request that is on the screen stays as it is, so that a key never labels one unseen.
async function load({ keepsRequest = false } = {}) {
  const mine = ++latestLoad;
  try {
    const loaded = await ask(`review/current${$("review-source").value ? "?model" : ""}`);
    if (mine !== latestLoad) return;
    const isKept = keepsRequest && shown?.request;
    shown = isKept ? { ...loaded, request: shown.request } : loaded;
    showCounts();
    if (!isKept) showRequest();
  } catch (error) {
    say($("review-problem"), causeOf(error));
  }
}

async function send(route, body) {
  latestLoad++;
  const problem = await ask(`review/${route}`, body).then(() => null, causeOf);
  say($("review-problem"), problem);
  await load();
  saving = null;
  $("review-card").focus({ preventScroll: true });
  if (route === "undo" || body.names) learn();
}

function label(names) {
  if (!saving && shown?.request) saving = send("label", { text: shown.request.text, names });
}

// It often follows a wrong key at once, so it waits for that label to be saved.
async function undo() {
  while (saving) await saving;
  if (shown?.last) saving = send("undo", { text: shown.last.text });
}

function showCounts() {
  const { request, waiting, by_model: byModel, labelled, last, problems } = shown;
  const [unlabelled, ofModel] = $("review-source").options;
  unlabelled.textContent = `Not labelled yet (${waiting.toLocaleString("en")})`;
  ofModel.textContent = `Labelled by a model (${byModel.toLocaleString("en")})`;
  $("review-count").textContent = `${counted(labelled, "label")} saved`;
  say($("review-done"), !request && (problems.join(" ") || "No request is left here."));
  $("review-last").hidden = !last;
  const outcome = last && el("b", "", last.names ? `Saved ${listed(last.names)}` : "Skipped");
  $("review-saved").replaceChildren(...(last ? [outcome, " ", el("q", "", last.text)] : []));
  progress.setFile(shown.file);
}

function showRequest() {
  const { request, kind } = shown;
  $("review-open").hidden = !request;
  say($("review-times"), request?.times > 1 && `asked ${counted(request.times, "time")}`);
  if (!request) return;
  $("review-text").textContent = request.text;
  $("review-text").scrollTop = 0;
  $("review-search").value = "";
  $("review-search").placeholder = `Find another ${kind}`;
  const several = kind === "skill" ? " With Shift it is ticked, so that you can save several." : "";
  $("review-hint").textContent = `Proposed by ${request.proposed_by}. A number saves that ${kind} alone.${several}`;
  ticked = new Set(request.proposed);
  hasTicked = false;
  showChoices();
}

function found(text) {
  const words = text.toLowerCase().split(/\s+/);
  const having = (textOf) => library.assets.filter((asset) => {
    return asset.kind === shown.kind && words.every((word) => textOf(asset).toLowerCase().includes(word));
  });
  const byName = having((asset) => asset.name).sort((one, other) => one.name.length - other.name.length);
  return [...new Set([...byName, ...having((asset) => `${asset.name} ${asset.description} ${asset.words}`)])];
}

function showChoices() {
  const text = $("review-search").value.trim();
  const likely = shown.request.choices;
  const others = [...ticked].filter((name) => !likely.some((each) => each.name === name));
  choices = text ? found(text).slice(0, MOST_FOUND) : [...likely, ...others.map((name) => ({ name }))];
  const rows = choices.map((choice, number) => row(choice, text ? !number && "Enter" : String(number + 1)));
  $("review-choices").replaceChildren(...(rows.length ? rows : [el("li", "empty", `No ${shown.kind} matches.`)]));
  $("review-confirm").replaceChildren(el("span", "", `Confirm ${listed([...ticked])}`), el("kbd", "", "Enter"));
}

function row({ name, description, confidence }, key) {
  const chance = confidence >= 0.005 && el("span", "score", `${Math.min(Math.round(100 * confidence), 99)}%`);
  const title = el("span", "line", el("span", "name", name), chance);
  const button = el("button", "row", el("kbd", key ? "" : "blank", key), title, el("span", "quiet", description));
  button.type = "button";
  button.title = description ?? "";
  button.ariaPressed = String(ticked.has(name));
  button.addEventListener("click", (event) => choose(name, event.shiftKey));
  return el("li", "", button);
}

function choose(name, onlyTicks) {
  const isAdding = hasTicked && $("review-search").value;
  if (shown.kind === "agent" || !(onlyTicks || isAdding)) return label([name]);
  if (isAdding || !ticked.delete(name)) ticked.add(name);
  hasTicked = true;
  leaveSearch();
}

function leaveSearch() {
  $("review-search").value = "";
  $("review-card").focus({ preventScroll: true });
  showChoices();
}

const ACTIONS = {
  "review-confirm": { keys: ["enter"], act: () => label([...ticked]) },
  "review-nothing": { keys: ["n", "0"], act: () => label([]) },
  "review-skip": { keys: ["s"], act: () => label(null) },
  "review-undo": { keys: ["u"], act: undo },
};
for (const [id, { act }] of Object.entries(ACTIONS)) $(id).addEventListener("click", act);

function actionFor(event) {
  // On some keyboards "/" is Shift and a digit.
  if (event.key === "/") return null;
  // By its place, since Shift and some layouts change the character.
  const digit = /^Digit(\d)$/.exec(event.code)?.[1] ?? event.key;
  const choice = shown.request && choices[digit - 1];
  if (choice) return () => choose(choice.name, event.shiftKey);
  // Enter presses the button or follows the link that has the focus.
  if (event.key === "Enter" && event.target.matches("button, a, summary")) return null;
  // A layout without Latin letters has the same keys under other names.
  const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
  return Object.values(ACTIONS).find(({ keys }) => keys.includes(key.toLowerCase()))?.act;
}

addEventListener("keydown", (event) => {
  if (!isOpen() || !shown || event.target.matches("input, select")) return;
  const hasModifier = event.ctrlKey || event.metaKey;
  const act = hasModifier ? event.key === "z" && undo : !event.altKey && actionFor(event);
  if (!act) return;
  event.preventDefault();
  // A key that is held down would label requests that nobody has read.
  if (!event.repeat) act();
});
$("review-search").addEventListener("input", showChoices);
$("review-search").addEventListener("keydown", (event) => {
  const first = $("review-choices").querySelector("button");
  if (event.key === "Escape") leaveSearch();
  else if (event.key === "Enter" && event.target.value.trim() && first) choose(choices[0].name, event.shiftKey);
  else if (event.key === "ArrowDown") first?.focus();
  else return;
  event.preventDefault();
  // The focus has left the field, and the same key must not confirm the proposal too.
  event.stopPropagation();
});
$("review-choices").addEventListener("keydown", (event) => {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!side) return;
  event.preventDefault();
  (event.target.closest("li")[side]?.firstChild ?? $("review-search")).focus();
});
$("review-source").addEventListener("change", () => {
  $("review-card").focus({ preventScroll: true });
  load();
});
