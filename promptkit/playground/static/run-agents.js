// Draws one run from the updates in its journal: the main agent, and a card for each delegation.
import { $, assetLink, badge, copy, counted, el } from "./dom.js";
import { fitted, fitTables, foldable, forgetSizes } from "./run-fit.js";
import { cost, setStatus, setText } from "./run-labels.js";

const ARGUMENT_PREVIEW = 160;
let agents = new Map();

// Focusable, so that the keyboard can scroll it.
function block(text) {
  const pre = el("pre", "", text || "(empty)");
  pre.tabIndex = 0;
  return pre;
}

const folded = (title, text) => el("details", "step", el("summary", "", title), block(text));

function makeAgent(status, costLabel, wrap) {
  const agent = { status, cost: costLabel, calls: [], facts: el("dl"), reason: el("p", "reason") };
  agent.answer = el("div", "answer markdown");
  agent.delay = el("p", "reason stopped delay");
  agent.steps = el("div", "steps");
  agent.progress = el("summary", "", "Trace");
  agent.body = [agent.facts, el("details", "trace", agent.progress, agent.steps), agent.delay, agent.reason, wrap(agent.answer)];
  setStatus(status, "running");
  setText(costLabel, "");
  return agent;
}

export function clearRun() {
  forgetSizes();
  const main = makeAgent($("main-status"), $("main-cost"), fitted);
  agents = new Map([["main", main]]);
  $("main-agent").replaceChildren(...main.body);
  $("children").replaceChildren();
  $("run-task").textContent = "";
  $("subagents").hidden = $("copy-answer").hidden = true;
}

// Cards are in the order of the calls, whichever child started or was refused first.
function addCard({ call_id: callId, role, task }, status, costLabel, ...body) {
  const title = el("div", "line", el("h3", "name", role), status, costLabel);
  const card = el("article", "child", title, task && foldable(el("p", "child-task", task)), ...body);
  const { calls } = agents.get("main");
  const place = calls.findLastIndex((call) => call.id === callId);
  calls[place].card = card;
  $("children").insertBefore(card, calls.slice(place + 1).find((call) => call.card)?.card ?? null);
  $("subagents").hidden = false;
}

function fact(label, items) {
  return [el("dt", "", label), el("dd", "chips", items.length ? items : el("span", "empty", "None"))];
}

function start(update) {
  if (update.agent !== "main") {
    const child = makeAgent(badge(""), el("span", "score"), foldable);
    agents.set(update.agent, child);
    addCard(update, child.status, child.cost, ...child.body);
  }
  const agent = agents.get(update.agent);
  agent.facts.append(
    ...fact("Agent", update.name ? [assetLink("agent", update.name)] : []),
    ...fact("Skills", update.skills.map((name) => assetLink("skill", name))),
    ...fact("Tools", update.tools.map((name) => el("span", "chip", name))),
  );
  agent.steps.append(folded("System prompt", update.system_prompt));
  const withheld = Object.entries(update.withheld).map(([name, reason]) => `${name}: ${reason}`);
  if (withheld.length) agent.steps.append(folded("Tools withheld", withheld.join("\n")));
}

function showProgress({ calls, progress }) {
  const withStatus = (status) => calls.filter((call) => call.status.textContent === status);
  const running = [...new Set(withStatus("running").map((call) => call.name))].join(", ");
  const failed = withStatus("failed").length;
  const parts = [counted(calls.length, "tool call"), failed && `${failed} failed`, running && `waiting for ${running}`];
  progress.textContent = `Trace: ${parts.filter(Boolean).join(", ")}`;
}

function startCall({ id, name, arguments: given }, agent) {
  // What it wrote before a call was a note on the way, and not its answer.
  if (agent.answer.hasChildNodes()) agent.steps.append(fitted(el("div", "markdown", [...agent.answer.childNodes])));
  const call = { id, name, status: badge("running", "running") };
  const title = el("summary", "", el("b", "", name), el("span", "arguments", given.slice(0, ARGUMENT_PREVIEW)), call.status);
  call.node = agent.steps.appendChild(el("details", "step call", title, block(given)));
  agent.calls.push(call);
  showProgress(agent);
}

function endCall({ id, status, text }, agent) {
  // Some servers use a call's id again.
  const call = agent.calls.find((each) => each.id === id && each.status.textContent === "running");
  setStatus(call.status, status);
  call.node.append(block(text));
  showProgress(agent);
}

function addText({ text }, { answer }) {
  if (!answer.lastElementChild?.matches(".unrendered")) answer.append(el("p", "unrendered"));
  answer.lastElementChild.append(text);
}

// The page's only markup from a string. The server has escaped all that the model wrote.
function setHtml({ html }, { answer }) {
  answer.innerHTML = html;
  fitTables(answer);
}

function end(update, agent) {
  setStatus(agent.status, update.status);
  setText(agent.cost, cost(update));
  agent.reason.textContent = update.reason ?? "";
  agent.reason.classList.add(update.status);
  agent.answer.classList.add("ended");
  agent.text = update.text;
  const hasText = Boolean(update.text.trim());
  setText(agent.delay, "");
  if (update.found?.trim()) agent.answer.replaceChildren(el("p", "unrendered", update.found));
  else if (!hasText && !update.reason) agent.answer.replaceChildren(el("p", "empty", "The model wrote no answer."));
  if (update.agent === "main") $("copy-answer").hidden = !hasText;
}

const DRAW = {
  task: ({ task }) => setText($("run-task"), task),
  start,
  text: addText,
  html: setHtml,
  call: startCall,
  result: endCall,
  refusal: (update) => addCard(update, badge("refused", "refused"), null, el("p", "reason refused", update.reason)),
  end,
};

export const draw = (update) => DRAW[update.type](update, agents.get(update.agent));
export const copyAnswer = (button) => copy(button, agents.get("main").text, agents.get("main").answer);

// The time of an agent that waits goes on, although its journal gets no update.
export function showRunning(running = {}) {
  for (const [key, progress] of Object.entries(running)) {
    const agent = agents.get(key);
    if (agent?.status.textContent !== "running") continue;
    setText(agent.cost, cost(progress));
    setText(agent.delay, progress.delay ?? "");
  }
}

// With the server gone, nothing may go on saying that it runs.
export function markUnknown() {
  for (const status of document.querySelectorAll("#view-run .badge.running")) setStatus(status, "unknown");
  for (const agent of agents.values()) {
    agent.answer.classList.add("ended");
    setText(agent.delay, "");
    if (agent.calls.length) showProgress(agent);
  }
}
