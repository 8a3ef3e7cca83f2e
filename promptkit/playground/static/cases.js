// The Cases view: the project's routing cases, run again on every save.
import { address, remember } from "./address.js";
import { markOutdated, percent } from "./comparison.js";
import { $, ask, badge, causeOf, counted, el, keyed, link, rovingList, say } from "./dom.js";

const CHANGES = { broken: ["just broke", "error"], healed: ["just healed", "good"], new: ["new", "agent"] };
const SHOWN = {
  failing: (each) => !each.passed,
  changed: (each) => each.change,
  passing: (each) => each.passed,
};
const drawList = rovingList($("cases"), $("case-search"));
let loaded = null;
let isRunning = false;
let isStale = false;

const userText = (each) => each.messages.filter(([role]) => role === "user").map(([, text]) => text).join(" → ");
const rank = (each) => (each.change === "broken" ? 0 : each.change ? 1 : each.passed ? 3 : 2);

export function setLibrary(library) {
  $("no-judge").hidden = !library.has_judge;
}

export function open({ values }) {
  $("case-search").value = values.get("q") ?? "";
  $("case-filter").value = Object.hasOwn(SHOWN, values.get("show")) ? values.get("show") : "";
  showList();
}

// One run at a time, and one more if anything was saved meanwhile.
export async function refresh() {
  markOutdated();
  isStale = isRunning;
  if (isRunning) return;
  isRunning = true;
  $("case-list").ariaBusy = "true";
  loaded = await ask("cases").catch((error) => ({ cases: [], total: 0, problem: causeOf(error) }));
  $("case-list").ariaBusy = null;
  isRunning = false;
  show();
  if (isStale) refresh();
}

function show() {
  const { cases, summary, problem } = loaded;
  const isEmpty = !cases.length && !problem;
  say($("cases-problem"), problem);
  $("no-cases").hidden = !isEmpty;
  $("case-list").hidden = $("case-side").hidden = isEmpty;
  $("case-count").hidden = !(problem || summary.failed);
  $("case-count").textContent = problem ? "!" : summary.failed;
  $("case-count").title = problem ?? `${counted(summary.failed, "case")} failing`;
  showSummary();
  showList();
  $("compare").disabled = !cases.length;
}

function showSummary() {
  const { cases, summary, total } = loaded;
  const changes = Map.groupBy(cases, (each) => each.change);
  const marks = Object.entries(CHANGES).filter(([change]) => changes.has(change));
  const passing = summary ? `${summary.cases - summary.failed} of ${summary.cases} pass` : "The cases did not run";
  $("case-summary").replaceChildren(
    el("b", "", passing),
    ...marks.map(([change, [label, tone]]) => badge(`${changes.get(change).length} ${label}`, tone)),
  );
  const limit = `These are the first of ${counted(total, "case")}. promptkit eval runs them all.`;
  say($("case-limit"), total > cases.length && limit);
  const figures = summary && [
    ["Hit@1", percent(summary.hit_at_1), "An expected skill ranks first"],
    ["Recall", percent(summary.recall), "The expected skills are in the prompt"],
    ["Precision", percent(summary.precision), "The share of matched skills that were expected"],
    ["Silence", percent(summary.silence), "The share of the cases that expect nothing and get nothing"],
    ["Tokens", summary.mean_tokens.toLocaleString("en"), "The mean that the skills take"],
  ];
  $("figures").replaceChildren(...(figures ?? []).map(([label, value, meaning]) => {
    const figure = el("div", "", el("dt", "", label), el("dd", "", value));
    figure.title = meaning;
    return figure;
  }));
}

function row(each) {
  const earlier = each.messages.slice(0, -1).filter(([role]) => role === "user" || role === "assistant");
  const href = address(["match"], {
    q: each.messages.at(-1)[1],
    earlier: earlier.length && JSON.stringify(earlier),
    context: Object.keys(each.context).length && JSON.stringify(each.context),
    why: each.why,
  });
  const mark = el("span", `outcome ${each.passed ? "good" : "error"}`, each.passed ? "✓" : "✕");
  mark.role = "img";
  mark.ariaLabel = each.passed ? "passes" : "fails";
  const got = [each.skills.join(", ") || "nothing", each.agent && `agent ${each.agent}`, each.place];
  const anchor = link(
    href,
    "row",
    mark,
    el("span", "line", el("span", "name", userText(each)), each.change && badge(...CHANGES[each.change])),
    each.failures.map((failure) => el("span", "failure", failure)),
    el("span", "quiet", got.filter(Boolean).join(" · ")),
  );
  return el("li", "", keyed(each.place, anchor));
}

function showList() {
  if (!loaded) return;
  const words = $("case-search").value.toLowerCase().split(/\s+/);
  const found = loaded.cases.filter(SHOWN[$("case-filter").value] ?? Boolean).filter((each) => {
    const text = [userText(each), ...each.skills, ...each.failures, each.agent, each.place].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  found.sort((one, other) => rank(one) - rank(other));
  drawList(found.length || loaded.problem ? found.map(row) : [el("li", "empty", "No case matches.")]);
}

$("case-list").addEventListener("input", () => {
  showList();
  remember("cases", address(["cases"], { q: $("case-search").value, show: $("case-filter").value }));
});
