import { $, badge, call, el } from "./dom.js";

let stopper = null;
let agents = new Map();
let main = null;

export function setLibrary({ model }) {
  $("no-model").hidden = Boolean(model);
  $("runner").hidden = !model;
  $("model").textContent = model ?? "";
}

function setStatus(agent, status) {
  agent.status.hidden = false;
  agent.status.className = `badge ${status}`;
  agent.status.textContent = status;
}

const folded = (title, text) => el("details", "", el("summary", "", title), el("pre", "", text));

function addChild(event) {
  const withheld = Object.entries(event.withheld ?? {}).map(([name, reason]) => `${name}: ${reason}`);
  const trace = el("div", "trace", folded("system prompt", event.system_prompt), folded("tools withheld", withheld.join("\n")));
  const child = { trace, status: badge(""), result: el("span", "result"), calls: new Map() };
  const tools = el("span", "chips", (event.tools.length ? event.tools : ["no tools"]).map((name) => el("span", "chip", name)));
  const title = el("span", "line", el("span", "name", event.role), child.status, el("span", "score"));
  if (!agents.size) $("children").replaceChildren();
  $("children").append(el("details", "child", el("summary", "", title, el("span", "", event.task), tools, child.result), trace));
  agents.set(event.execution_id, child);
  setStatus(child, "running");
}

function end(agent, success, text) {
  setStatus(agent, success ? "completed" : "failed");
  if (agent.result) agent.result.textContent = text;
  if (!success) agent.trace.append(el("p", "empty", text));
}

function apply(event) {
  if (event.type === "subagent:start") return addChild(event);
  const agent = agents.get(event.execution_id) ?? main;
  if (event.type === "agent:chunk") {
    if (agent.trace.lastChild?.tagName !== "P") agent.trace.append(el("p"));
    agent.trace.lastChild.append(event.text);
  } else if (event.type === "agent:tool_call_start") {
    const given = typeof event.arguments === "string" ? event.arguments : JSON.stringify(event.arguments);
    agent.calls.set(event.call_id, agent.trace.appendChild(folded(`${event.name} ${given}`, "Running…")));
  } else if (event.type === "agent:tool_call_end") {
    const shown = agent.calls.get(event.call_id);
    shown.lastChild.textContent = event.result;
    if (event.is_error) shown.firstChild.append(" ", badge("error", "error"));
  } else if (event.type !== "delegation:refused") {
    end(agent, event.success, event.error ?? event.output);
  }
}

async function run() {
  stopper = new AbortController();
  agents = new Map();
  main = { trace: $("main-trace"), status: $("main-status"), calls: new Map() };
  main.trace.replaceChildren();
  $("children").replaceChildren(el("p", "empty", "None so far."));
  setStatus(main, "running");
  $("start").disabled = true;
  $("stop").disabled = false;
  let cause = "The connection ended early.";
  try {
    const response = await call("run", { task: $("task").value }, stopper.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done; ) {
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop();
      for (const line of lines) apply(JSON.parse(line));
    }
  } catch (error) {
    cause = stopper.signal.aborted ? "Stopped." : error.message;
  }
  for (const agent of [main, ...agents.values()]) {
    if (agent.status.textContent === "running") end(agent, false, cause);
  }
  $("start").disabled = false;
  $("stop").disabled = true;
}

$("run-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!$("start").disabled) run();
});
$("task").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("run-form").requestSubmit();
});
$("stop").addEventListener("click", () => stopper.abort());
