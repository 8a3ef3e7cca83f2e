// The Match view's form. It lives in the address, and every change asks the server again.
import { address, remember } from "./address.js";
import { $, ask, causeOf, copy, say } from "./dom.js";
import { clearResult, showResult } from "./result.js";
import { addTurn, parseTurns, readTurns, setTurns, showAdditions } from "./turns.js";

const TEXTS = { q: "query", context: "context", why: "why" };
const COUNTS = { top_k: "top-k", budget: "budget" };
const NO_AGENT = "none";
let defaults = {};
let agents = [];
let isAsking = false;
let next = null;
let result = null;

class Invalid extends Error {
  constructor(id, message) {
    super(message);
    this.id = id;
  }
}

export function setLibrary(library) {
  agents = library.assets.filter((asset) => asset.kind === "agent").map((asset) => asset.name);
  setAgent($("agent").value);
  for (const [key, id] of Object.entries(COUNTS)) {
    if (!(key in defaults)) $(id).value ||= library[key];
    $(id).placeholder = defaults[key] = String(library[key]);
  }
  $("names").replaceChildren(...[...new Set(library.assets.map((asset) => asset.name))].map((name) => new Option(name)));
  if (library.example) $("query").placeholder = `Try: ${library.example}`;
  if (Object.keys(library.context).length) $("context").placeholder = JSON.stringify(library.context);
  $("judge").hidden = !library.has_judge;
}

// A name has "=" before it, since an agent may be called anything.
function setAgent(value) {
  const names = new Set([...agents, ...(value.startsWith("=") ? [value.slice(1)] : [])]);
  const options = [["Best fit", ""], ["None", NO_AGENT], ...[...names].map((name) => [name, `=${name}`])];
  $("agent").replaceChildren(...options.map(([label, each]) => new Option(label, each, false, each === value)));
}

export function open({ values }) {
  const before = href();
  for (const [key, id] of Object.entries(TEXTS)) $(id).value = values.get(key) ?? "";
  for (const [key, id] of Object.entries(COUNTS)) $(id).value = values.get(key) ?? defaults[key] ?? "";
  setAgent(values.get("agent") ? `=${values.get("agent")}` : values.has("no_agent") ? NO_AGENT : "");
  setTurns(parseTurns(values.get("earlier")));
  if (href() !== before) refresh();
  else if (result) showAdditions(result.turns);
}

function href() {
  const agent = $("agent").value;
  const earlier = readTurns();
  return address(["match"], {
    ...Object.fromEntries(Object.entries(TEXTS).map(([key, id]) => [key, $(id).value])),
    ...Object.fromEntries(Object.entries(COUNTS).map(([key, id]) => [key, $(id).value !== defaults[key] && $(id).value])),
    agent: agent.startsWith("=") && agent.slice(1),
    no_agent: agent === NO_AGENT && "1",
    earlier: earlier.length && JSON.stringify(earlier),
  });
}

function count(id, label) {
  const { value, validity } = $(id);
  if (validity.badInput || !/^\d{0,15}$/.test(value)) throw new Invalid(id, `${label} must be a whole number, 0 or more.`);
  return value === "" ? null : Number(value);
}

// As for --context: pairs, where a key that comes twice gets a list, or a JSON object.
function context() {
  const text = $("context").value.trim();
  const invalid = new Invalid("context", "Context takes pairs, such as plan=pro, paths=src/main.rs, or a JSON object.");
  if (text.startsWith("{")) {
    try {
      return JSON.parse(text);
    } catch {
      throw invalid;
    }
  }
  // A space also parts two pairs, but only before a key, so that a value can have several words.
  const pairs = text.split(/,|[\s;]+(?=[^\s=,;]+\s*=)/).filter((each) => each.trim()).map((each) => each.match(/^\s*([^=\s][^=]*)=(.*)$/));
  if (pairs.includes(null)) throw invalid;
  return Object.fromEntries([...Map.groupBy(pairs, (pair) => pair[1].trim())].map(([key, own]) => {
    const values = own.map((pair) => pair[2].trim().replace(/^(["'])(.*)\1$/, "$2"));
    return [key, values.length > 1 ? values : values[0]];
  }));
}

function request() {
  const agent = $("agent").value;
  const messages = [...readTurns(), ["user", $("query").value]];
  // Until the next message is typed, the conversation so far is the request.
  const last = messages.findLastIndex(([role, text]) => role === "user" && text.trim());
  return {
    query: last < 0 ? "" : messages[last][1],
    earlier: messages.slice(0, Math.max(last, 0)),
    agent: agent.startsWith("=") ? agent.slice(1) : agent === NO_AGENT ? false : null,
    top_k: count("top-k", "Top K"),
    budget: count("budget", "Budget"),
    context: context(),
    why: $("why").value.trim(),
  };
}

// One request at a time, and one more if anything changed meanwhile. Only a click asks the judge.
export async function refresh({ judge = false } = {}) {
  next = { judge };
  if (isAsking) return;
  isAsking = true;
  while (next) {
    const asked = next;
    next = null;
    await answer(asked);
  }
  isAsking = false;
}

async function answer({ judge }) {
  let problem = null;
  try {
    const asked = { ...request(), judge };
    if (judge) $("timing").textContent = "asking the judge…";
    result = await ask("match", asked);
    showResult(result, asked);
    $("copy-case").disabled = !(asked.query && result.case);
  } catch (error) {
    [result, problem] = [null, error];
    clearResult();
    $("copy-case").disabled = true;
  }
  showAdditions(result?.turns ?? []);
  say($("match-problem"), problem && causeOf(problem));
  for (const id of ["top-k", "budget", "context"]) $(id).ariaInvalid = problem?.id === id ? "true" : null;
  $("copy").disabled = !result?.text;
  $("case-text").textContent = result?.case ?? "";
  $("case-note").hidden = !result?.case_differs;
}

function changed() {
  $("case").hidden = true;
  remember("match", href());
  refresh();
}

function startNextTurn() {
  if (!$("query").value.trim()) return $("query").focus();
  addTurn();
  changed();
}

$("view-match").addEventListener("input", changed);
$("add-turn").addEventListener("click", startNextTurn);
$("query").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) startNextTurn();
});
$("judge").addEventListener("click", () => refresh({ judge: true }));
$("copy").addEventListener("click", () => copy($("copy"), result.text, $("prompt")));
$("copy-case").addEventListener("click", () => {
  $("case").hidden = false;
  copy($("copy-case"), result.case, $("case-text"));
});
