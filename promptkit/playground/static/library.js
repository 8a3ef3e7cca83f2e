// The Library view's list, in which a row is a skill, an agent or a file that gave neither.
import { address, remember, rememberInLink } from "./address.js";
import { clearDetail, showDetail } from "./detail.js";
import { $, badge, counted, el, keyed, link, rovingList } from "./dom.js";

const SEVERITIES = { error: "error", warning: "warning", info: "note" };
const FIELDS = { q: "search", kind: "kind", severity: "severity" };
const drawList = rovingList($("assets"), $("search"));
let entries = null;
let opened = null;

const keyOf = (entry) => entry && `${entry.kind}/${entry.name}`;
const entryOf = (wanted) => entries?.find((entry) => keyOf(entry) === keyOf(wanted));
const rowOf = (entry) => [...$("assets").querySelectorAll("a")].find((row) => row.dataset.key === keyOf(entry));
const filters = () => Object.fromEntries(Object.entries(FIELDS).map(([key, id]) => [key, $(id).value]));
const hrefOf = (entry) => address(entry ? ["library", entry.kind, entry.name] : ["library"], filters());
const hasError = (entry) => entry.findings.some((finding) => finding.severity === "error");

// The count of the worst kind alone, so that one new error is not lost among the warnings.
function worst(findings) {
  const bySeverity = Map.groupBy(findings, (finding) => finding.severity);
  const severity = Object.keys(SEVERITIES).find((each) => bySeverity.has(each));
  return severity && { severity, count: bySeverity.get(severity).length };
}

export function setLibrary({ assets, findings }) {
  const paths = new Set(assets.map((asset) => asset.path));
  const byPlace = Map.groupBy(findings, (each) => (each.path && paths.has(each.path) ? each.path : `file ${each.file}`));
  const files = [...byPlace].filter(([place]) => !paths.has(place));
  const before = entryOf(opened);
  entries = [
    ...assets.map((asset) => ({ ...asset, findings: byPlace.get(asset.path) ?? [] })),
    ...files.map(([, own]) => ({ kind: "file", name: own[0].file, description: "", words: "", path: own[0].path, findings: own })),
  ];
  followFile(before);
  const most = worst(findings);
  $("finding-count").hidden = !most;
  $("finding-count").className = `badge ${most?.severity}`;
  $("finding-count").textContent = most?.count ?? "";
  $("finding-count").title = most ? counted(most.count, SEVERITIES[most.severity]) : "";
  showList();
  showOpened();
}

// A save can mend the open file, break it or change its name, and it stays open under its new key.
function followFile(before) {
  const now = before?.path && !entryOf(before) && entries.find((entry) => entry.path === before.path);
  if (!now) return;
  opened = { kind: now.kind, name: now.name };
  if ($("view-library").hidden) rememberInLink("library", hrefOf(opened));
  else remember("library", hrefOf(opened));
}

export function open({ kind, name, values }) {
  for (const [key, id] of Object.entries(FIELDS)) $(id).value = values.get(key) ?? "";
  for (const select of [$("kind"), $("severity")]) select.selectedIndex = Math.max(select.selectedIndex, 0);
  const before = opened;
  opened = name ? { kind, name, line: Number(values.get("line")), isNew: true } : null;
  showList();
  showOpened();
  if (!opened && before) rowOf(before)?.focus();
  else rowOf(opened)?.scrollIntoView({ block: "nearest" });
}

// A narrow window has room for the list or the detail.
export function revealSearch() {
  if ($("search").checkVisibility()) return;
  opened = null;
  history.pushState(null, "", hrefOf(null));
  changed();
  showOpened();
}

function showOpened() {
  $("view-library").classList.toggle("has-detail", Boolean(opened));
  if (!opened) clearDetail();
  else if (entries) showDetail(opened, entryOf(opened));
}

// An entry that passes the filters, with the findings that made it pass.
function sifted(entry, { kind, severity }, words) {
  const has = (...texts) => words.every((word) => texts.join(" ").toLowerCase().includes(word));
  const own = [entry.name, entry.description, entry.words];
  const graded = entry.findings.filter((finding) => !severity || finding.severity === severity);
  const notes = has(...own) ? graded : graded.filter((each) => has(...own, each.code, each.message, each.file));
  const isAboutNotes = Boolean(severity) || !has(...own);
  if ((kind && entry.kind !== kind) || (isAboutNotes && !notes.length)) return null;
  const byName = words.join(" ") === entry.name.toLowerCase() ? -1 : 0;
  const rank = words.length && has(entry.name) ? byName : hasError(entry) ? 1 : isAboutNotes ? 3 : 2;
  return { entry, notes, rank, isAboutNotes };
}

function row({ entry, notes, isAboutNotes }) {
  const most = worst(notes);
  const count = most && badge(counted(most.count, SEVERITIES[most.severity]), most.severity);
  const kind = entry.kind !== "skill" && badge(entry.kind === "file" ? "not loaded" : "agent", entry.kind);
  const note = notes.find((each) => each.severity === most.severity);
  const showsNote = note && (isAboutNotes || !entry.description || hasError(entry));
  const text = showsNote ? `Line ${note.line}, ${note.code}: ${note.message}` : entry.description;
  const title = el("span", "line", el("span", "name", entry.name), kind, count);
  const anchor = keyed(keyOf(entry), link(hrefOf(entry), "row", title, el("span", "quiet", text)));
  anchor.ariaCurrent = keyOf(entry) === keyOf(opened) ? "true" : null;
  return el("li", "", anchor);
}

function showList() {
  $("back").href = hrefOf(null);
  if (!entries) return;
  const chosen = filters();
  const words = chosen.q.toLowerCase().split(/\s+/).filter(Boolean);
  const found = entries.map((entry) => sifted(entry, chosen, words)).filter(Boolean);
  found.sort((one, other) => one.rank - other.rank);
  const notes = found.reduce((sum, each) => sum + each.notes.length, 0);
  const shown = `${found.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
  $("asset-count").textContent = `${shown} · ${counted(notes, "finding")}`;
  const none = entries.length ? "Nothing matches." : "There are no skills or agents yet.";
  drawList(found.length ? found.map(row) : [el("li", "empty", none)]);
}

function changed() {
  showList();
  $("assets").scrollTop = 0;
  remember("library", hrefOf(opened));
}

for (const id of Object.values(FIELDS)) $(id).addEventListener("input", changed);
$("assets").addEventListener("click", ({ target }) => {
  if (target.closest("a")?.ariaCurrent) $("detail").focus();
});
$("detail").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  if ($("search").checkVisibility()) (rowOf(opened) ?? $("search")).focus();
  else $("back").click();
});
