import { $, ask, assetLink, badge, el, showProblem } from "./dom.js";

const MOST_CHIPS = 7;
const AUTOMATIC = ["Best fit", "None"];
let isAsking = false;
let isStale = false;
let promptText = "";

export function setLibrary(library, isFirst) {
  const agents = library.assets.filter((asset) => asset.kind === "agent").map((asset) => asset.name);
  const before = $("agent").value;
  const options = [...AUTOMATIC.map((label) => [label, label]), ...agents.map((name) => [name, `=${name}`])];
  $("agent").replaceChildren(...options.map(([label, value]) => new Option(label, value, false, value === before)));
  if (isFirst) {
    $("top-k").value = library.top_k;
    $("budget").value = library.budget;
    if (library.example) $("query").placeholder = `Try: ${library.example}`;
  }
  refresh();
}

// One request at a time, and one more if anything was typed meanwhile.
async function refresh() {
  isStale = isAsking;
  if (isAsking) return;
  isAsking = true;
  const agent = $("agent").value;
  const number = (id) => ($(id).value === "" ? null : Number($(id).value));
  try {
    show(await ask("match", {
      query: $("query").value,
      agent: agent.startsWith("=") ? agent.slice(1) : agent === "None" ? false : null,
      top_k: number("top-k"),
      budget: number("budget"),
    }));
    showProblem(null);
  } catch (error) {
    showProblem(error.message);
  }
  isAsking = false;
  if (isStale) refresh();
}

function chips(evidence) {
  const shown = evidence.filter((part, place) => place < MOST_CHIPS || part.score < 0);
  return el("div", "chips", shown.map((part) => {
    const chip = el("span", `chip ${part.source}`, el("i", "", part.source), part.text);
    chip.title = part.score.toFixed(2);
    return chip;
  }));
}

function row(match, best) {
  const fill = el("span");
  fill.style.width = `${(100 * match.score) / best}%`;
  const title = el("div", "line", assetLink("skill", match.name), el("span", "score", match.score.toFixed(2)));
  const reasons = match.why ? el("p", "quiet", match.why) : chips(match.evidence);
  return el("li", "", title, el("div", "bar", fill), reasons);
}

function showAgent({ agent, agent_match: match }) {
  if (!agent) return $("chosen-agent").replaceChildren(el("p", "empty", "None."));
  const score = el("span", "score", match ? match.score.toFixed(2) : "chosen by you");
  const title = el("div", "line", assetLink("agent", agent.name), agent.model && badge(agent.model), score);
  $("chosen-agent").replaceChildren(title, ...(match ? [chips(match.evidence)] : []));
}

function show(result) {
  const hasQuery = Boolean($("query").value.trim());
  const best = Math.max(...[...result.selected, ...result.below].map((match) => match.score));
  const rows = [
    ...result.selected.map((match) => row(match, best)),
    ...result.added.map(({ name, reason }) => el("li", "", el("div", "line", assetLink("skill", name), badge(reason)))),
  ];
  const silence = hasQuery ? "Nothing fits, so nothing is added." : "Skills are ranked as you type.";
  showAgent(result);
  $("selected").replaceChildren(...(rows.length ? rows : [el("li", "empty", silence)]));
  $("below").replaceChildren(...result.below.map((match) => row(match, best)));
  $("cut").hidden = !result.below.length;
  $("timing").textContent = hasQuery ? `built in ${result.milliseconds.toFixed(1)} ms` : "";
  $("budget-bar").style.width = `${(100 * result.tokens) / Math.max(result.budget, 1)}%`;
  $("budget-used").textContent = `${result.tokens.toLocaleString()} of ${result.budget.toLocaleString()} tokens`;
  $("reductions").replaceChildren(...result.reductions.map((each) => el("li", "", badge(each.form, "warning"), ` ${each.text}`)));
  promptText = result.text;
  const opening = promptText.slice(0, promptText.length - result.block.length);
  const parts = promptText ? [opening, result.block && el("mark", "", result.block)] : [el("span", "empty", "Your prompt stays as it is.")];
  $("prompt").replaceChildren(...parts);
  $("copy").disabled = !promptText;
}

for (const id of ["query", "agent", "top-k", "budget"]) $(id).addEventListener("input", refresh);

$("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(promptText);
    $("copy").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren($("prompt"));
    $("copy").textContent = "Selected: copy it";
  }
  setTimeout(() => ($("copy").textContent = "Copy"), 1500);
});
