// The list of kept runs. It is one Tab stop, and the arrow keys move within it.
import { address } from "./address.js";
import { $, badge, counted, el, link } from "./dom.js";
import { cost, setStatus, setText, showTally } from "./run-labels.js";

const list = $("runs");
const rows = new Map();

function addRow(run) {
  const started = new Date(run.started_at * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const row = { status: badge(""), cost: el("span", "quiet"), chosen: el("span", "quiet"), trouble: el("span", "line") };
  const state = el("span", "line", row.status, el("span", "score", started));
  row.link = link(address(["run", run.id]), "row", el("span", "run-title", run.task), row.chosen, row.cost, state, row.trouble);
  list.prepend(el("li", "", row.link));
  rows.set(run.id, row);
  return row;
}

// Rows are changed in place, so that the focus stays where it is.
export function showHistory({ runs, limit }, currentId) {
  for (const [id, row] of rows) {
    if (runs.some((run) => run.id === id)) continue;
    row.link.parentNode.remove();
    rows.delete(id);
  }
  const tabStop = rows.has(currentId) ? currentId : runs[0]?.id;
  for (const run of runs.toReversed()) {
    const row = rows.get(run.id) ?? addRow(run);
    setStatus(row.status, run.status);
    setText(row.cost, cost(run));
    setText(row.chosen, run.skills ? `${run.agent ?? "No agent"} · ${run.skills.join(", ") || "no skills"}` : "");
    showTally(row.trouble, run.children, ["stopped", "failed", "refused"]);
    row.link.ariaCurrent = run.id === currentId ? "true" : null;
    if (!list.contains(document.activeElement)) row.link.tabIndex = run.id === tabStop ? 0 : -1;
    else row.link.tabIndex = row.link === document.activeElement ? 0 : -1;
  }
  $("history").hidden = !runs.length;
  setText($("run-count"), counted(runs.length, "run"));
  setText($("run-limit"), `The latest ${limit} are kept until the server stops.`);
}

list.addEventListener("keydown", (event) => {
  const links = [...list.querySelectorAll("a")];
  const at = links.indexOf(event.target);
  const wanted = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: links.length - 1 }[event.key];
  if (wanted === undefined) return;
  event.preventDefault();
  if (!links[wanted]) return;
  for (const each of links) each.tabIndex = each === links[wanted] ? 0 : -1;
  links[wanted].focus();
});

// In one column an open list would push the answer off the screen.
const wide = matchMedia("(min-width: 861px)");
const fitToWidth = () => { $("history").open = wide.matches; };
wide.addEventListener("change", fitToWidth);
fitToWidth();
list.addEventListener("click", (event) => {
  if (wide.matches || !event.target.closest("a")) return;
  $("history").open = false;
  $("history").firstElementChild.focus();
});
