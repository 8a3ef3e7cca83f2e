// What a request got, in the Match view: the agent, the skills with their reasons, and the prompt.
import { $, assetLink, badge, el, keyed, redraw, say } from "./dom.js";

const MOST_CHIPS = 5;
const FORMS = { sections: "shortened", pointer: "pointer only" };
const MARKED_CAUSES = { command: "called", always: "always", pin: "pinned", prerequisite: "prerequisite", judge: "judge", fallback: "fallback" };
const sentence = (clause) => `${clause[0].toUpperCase()}${clause.slice(1)}.`;
const percent = (chance) => (chance < 0.01 ? "<1%" : chance > 0.99 ? ">99%" : `${Math.round(100 * chance)}%`);

function chips(evidence) {
  const shown = evidence.filter((part, place) => place < MOST_CHIPS || part.score < 0);
  return el("div", "chips", shown.map((part) => el("span", `chip ${part.source}`, el("i", "", part.source), part.text)));
}

function reason(row) {
  if (!row.details.length) return el("p", "why", sentence(row.clause));
  const summary = keyed(`why ${row.kind} ${row.name}`, el("summary", "", sentence(row.clause)));
  return el("details", "why", summary, el("ul", "", row.details.map((line) => el("li", "", line))));
}

function item(row, hasBar, ...marks) {
  const title = el(
    "div",
    "line",
    keyed(`${row.kind} ${row.name}`, assetLink(row.kind, row.name)),
    marks,
    row.selected && MARKED_CAUSES[row.cause] && badge(MARKED_CAUSES[row.cause]),
    row.cause === "budget" && badge("dropped", "warning"),
    row.cause === "when" && badge("hidden by when"),
    FORMS[row.form] && badge(FORMS[row.form], "warning"),
    row.error && badge("last good version", "error"),
    row.score > 0 && el("span", "score", percent(row.confidence)),
  );
  const fill = el("span");
  fill.style.width = `${100 * row.confidence}%`;
  return el(
    "li",
    row.selected ? "" : "left-out",
    title,
    hasBar && row.score > 0 && el("div", "bar", fill),
    reason(row),
    row.error && el("p", "why error", `${row.error.location} has an error, so your last edit is not in use.`),
    row.selected && row.kind === "skill" && row.evidence.length && chips(row.evidence),
  );
}

function showAgent(row, asked) {
  const none = asked.agent === false ? "None, as you chose." : asked.query ? "None fits." : "None.";
  const nearest = row && !row.selected && item(row, false);
  if (nearest) nearest.firstChild.prepend(el("span", "empty", "None. The nearest is"));
  redraw($("chosen-agent"), [nearest || (row ? item(row, false, row.model && badge(row.model)) : el("li", "empty", none))]);
}

function showSkills({ skills, below, turns }, asked) {
  const wasDropped = below.some((row) => row.cause === "budget");
  const nothing = wasDropped ? "Nothing fits the budget." : "Nothing fits, so nothing is added.";
  const silence = el("li", "empty", asked.query ? nothing : "Skills are ranked as you type.");
  redraw($("selected"), skills.length ? skills.map((row) => item(row, true)) : [silence]);
  redraw($("below"), below.map((row) => item(row, true)));
  say($("cut"), below.length && (turns.length > 1 ? `Left out in turn ${turns.length}` : "Left out"));
}

function showExplained(explained) {
  const verdict = (row) => (row.selected ? badge("selected", "good") : badge("left out"));
  const rows = explained?.rows.map((row) => item(row, false, row.kind === "agent" && badge("agent", "agent"), verdict(row)));
  redraw($("explained"), [...(rows ?? []), explained?.unknown && el("li", "empty", explained.unknown)]);
}

function showPrompt({ messages, text, tokens, budget, reductions = [] }, asked) {
  const isConversation = asked.earlier.length > 0;
  const parts = messages.flatMap((message) => [
    isConversation && el("b", "role", message.role),
    el("span", "said", message.text.trimEnd()),
    message.block && el("mark", "", message.block),
  ]);
  redraw($("prompt"), text ? parts : [el("span", "empty", "Your prompt stays as it is.")]);
  $("prompt-title").textContent = isConversation ? "Final request" : "Final prompt";
  $("budget-bar").style.width = `${(100 * tokens) / Math.max(budget, 1)}%`;
  const [used, limit] = [tokens, budget].map((count) => count.toLocaleString("en"));
  $("budget-used").textContent = isConversation
    ? `Skills of all turns: ${used} tokens, of the conversation's budget of ${limit}`
    : `Skills alone: ${used} of ${limit} tokens`;
  $("reductions").replaceChildren(...reductions.map((each) => el("li", "", badge(each.form, "warning"), ` ${each.text}`)));
}

function timing({ judged, judge_ms: waited, milliseconds }, asked) {
  if (!asked.query) return "";
  if (!asked.judge) return `built in ${milliseconds.toFixed(1)} ms`;
  if (judged.length) return `the judge decided in ${Math.round(waited)} ms`;
  return waited ? "the judge gave no verdict" : "no need to ask the judge";
}

export function showResult(result, asked) {
  showAgent(result.agent_row, asked);
  showSkills(result, asked);
  showExplained(result.explained);
  showPrompt(result, asked);
  $("timing").textContent = timing(result, asked);
}

export function clearResult() {
  for (const id of ["below", "explained", "reductions", "budget-used", "timing"]) $(id).replaceChildren();
  for (const id of ["chosen-agent", "selected"]) $(id).replaceChildren(el("li", "empty", "No result."));
  $("prompt").replaceChildren(el("span", "empty", "No result."));
  $("prompt-title").textContent = "Final prompt";
  $("budget-bar").style.width = 0;
  $("cut").hidden = true;
}
