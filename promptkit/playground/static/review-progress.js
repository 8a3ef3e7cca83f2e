// Beside Review: what the labels have taught so far, and the requests that nothing covers.
import { address } from "./address.js";
import { $, ask, causeOf, counted, el, keyed, link, redraw, say } from "./dom.js";

const FEW_CASES = 50;
let file = "";
let lastRate = null;
let running = null;
let wanted = null;

export function setFile(name) {
  file = name;
}

// One run at a time, and one more if anything was labelled meanwhile.
export function refresh({ rereadsLog = false } = {}) {
  wanted = { rereadsLog: rereadsLog || wanted?.rereadsLog };
  return (running ??= run());
}

async function run() {
  $("review-figure").ariaBusy = "true";
  while (wanted) {
    const route = `review/progress${wanted.rereadsLog ? "?reread" : ""}`;
    wanted = null;
    say($("review-figure-problem"), await ask(route).then(show, causeOf));
  }
  $("review-figure").ariaBusy = running = null;
}

function show({ with: learned, without, groups, is_learned: isLearned }) {
  const { cases, pass_rate: rate } = learned;
  $("review-graded").textContent = counted(cases, "case");
  $("review-rate").textContent = cases ? `${rate.toFixed(1)}% pass` : "No labels yet";
  if (rate !== lastRate) showMove(cases && lastRate !== null ? rate - lastRate : 0);
  lastRate = rate;
  const rough = cases < FEW_CASES ? " With so few, the figure is rough." : "";
  const meaning = `Each label is graded by a fit that never saw it, and hard requests come first.${rough}`;
  $("review-without").textContent = cases ? `Without learning, ${without.pass_rate.toFixed(1)}% pass. ${meaning}` : "";
  const advice = isLearned ? ", which learn_from names." : ". To use them in your app, name that file in learn_from.";
  $("review-file").replaceChildren("Labels go to ", el("code", "", file), advice);
  redraw($("review-groups"), groups.length ? groups.map(group) : [el("p", "empty", "Every request so far is covered.")]);
}

function showMove(points) {
  say($("review-move"), Math.abs(points) >= 0.05 && `${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(1)}`);
  $("review-move").className = `badge ${points > 0 ? "good" : "warning"}`;
}

// The first request is the most typical one.
function group({ times, size, requests }) {
  const line = el("span", "line", el("span", "name", requests[0]), el("span", "score", counted(times, "turn")));
  const summary = keyed(requests[0], el("summary", "row", line));
  const rows = requests.map((text) => el("li", "", link(address(["match"], { q: text }), "", text)));
  const rest = size > requests.length && el("li", "quiet", `and ${size - requests.length} more`);
  return el("details", "", summary, el("ul", "", rows, rest));
}
