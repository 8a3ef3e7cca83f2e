import { $, ask, badge, el } from "./dom.js";

const MOST_ROWS = 300;
const NOT_LISTED = ["name", "description", "instructions", "system_prompt", "extra", "user_invocable"];
let assets = [];
let findings = new Map();
let open = null;

const findingsOf = (asset) => findings.get(asset.path) ?? [];
const tone = (found) => (found.some((each) => each.severity === "error") ? "error" : "warning");
const note = (place) => (each) => el("li", "", badge(each.code, each.severity), ` ${place(each)}: ${each.message}`);

export function setLibrary(library) {
  assets = library.assets;
  findings = Map.groupBy(library.findings, (finding) => finding.path);
  const loaded = new Set(assets.map((asset) => asset.path));
  const elsewhere = library.findings.filter((finding) => !loaded.has(finding.path));
  $("unloaded").replaceChildren(...elsewhere.map(note((each) => each.location)));
  $("finding-count").hidden = !library.findings.length;
  $("finding-count").className = `badge ${tone(library.findings)}`;
  $("finding-count").textContent = library.findings.length;
  showList();
  if (open) openAsset(open.kind, open.name);
}

function showList() {
  const wanted = $("search").value.toLowerCase().split(/\s+/);
  const found = assets.filter((asset) => {
    const codes = findingsOf(asset).map((each) => each.code);
    const text = [asset.kind, asset.name, asset.description, asset.words, ...codes].join(" ").toLowerCase();
    return wanted.every((word) => text.includes(word));
  });
  const rows = found.slice(0, MOST_ROWS).map((asset) => {
    const own = findingsOf(asset);
    const count = own.length && badge(`${own.length} to check`, tone(own));
    const title = el("span", "line", el("span", "name", asset.name), badge(asset.kind), count);
    const button = el("button", "", title, el("span", "quiet", asset.description));
    button.dataset.key = `${asset.kind}/${asset.name}`;
    button.addEventListener("click", () => (location.hash = `library/${asset.kind}/${encodeURIComponent(asset.name)}`));
    return el("li", "", button);
  });
  const rest = found.length ? found.length > MOST_ROWS && `${found.length - MOST_ROWS} more. Search to narrow the list.` : "Nothing matches.";
  $("assets").replaceChildren(...rows, ...(rest ? [el("li", "empty", rest)] : []));
  markOpen();
}

function markOpen() {
  for (const button of $("assets").querySelectorAll("button")) {
    button.setAttribute("aria-current", button.dataset.key === `${open?.kind}/${open?.name}`);
  }
}

export async function openAsset(kind, name, reveal = false) {
  const asked = (open = { kind, name });
  markOpen();
  const asset = await ask(`asset?${new URLSearchParams(asked)}`).catch((error) => error);
  if (open !== asked) return;
  if (asset instanceof Error) return $("detail").replaceChildren(el("p", "empty", asset.message));
  if (kind === "agent") asset.tools = asset.tools === null ? "all" : asset.tools.join(", ") || "none";
  const fields = Object.entries(asset).filter(([key, value]) => !NOT_LISTED.includes(key) && value && value.length !== 0);
  $("detail").replaceChildren(
    el("h2", "", asset.name, badge(kind)),
    el("p", "", assets.find((each) => each.kind === kind && each.name === name)?.description),
    el("ul", "notes", findingsOf(asset).map(note((each) => `Line ${each.line}`))),
    el("dl", "", fields.flatMap(([key, value]) => [
      el("dt", "", key.replaceAll("_", " ")),
      el("dd", "", Array.isArray(value) ? el("div", "chips", value.map((item) => el("span", "chip", item))) : String(value)),
    ])),
    el("pre", "", asset.instructions ?? asset.system_prompt),
  );
  if (reveal && matchMedia("(max-width: 860px)").matches) $("detail").focus();
}

$("search").addEventListener("input", showList);
