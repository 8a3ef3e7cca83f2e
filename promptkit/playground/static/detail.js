// One skill, agent or file of the Library view: its findings, its keys and its numbered text.
import { address } from "./address.js";
import { $, ask, badge, causeOf, counted, el, keyed, link, redraw } from "./dom.js";

const NOT_LISTED = ["name", "description", "instructions", "system_prompt", "extra", "path", "file", "lines", "line_count"];
let latest = null;

export function clearDetail() {
  latest = null;
  $("detail").tabIndex = -1;
  $("detail-body").replaceChildren(el("p", "empty", "Choose a skill or an agent."));
}

// `opened` is new when the user has just asked for it, and not when a file was saved.
export async function showDetail(opened, entry) {
  const mine = (latest = {});
  const asked = new URLSearchParams({ kind: opened.kind, name: opened.name });
  const asset = entry ? await ask(`asset?${asked}`).catch((error) => error) : absence(opened);
  if (latest !== mine) return;
  const hadFocus = $("detail").contains(document.activeElement);
  $("detail").tabIndex = 0;
  const failure = asset instanceof Error && [el("p", "empty", causeOf(asset))];
  redraw($("detail-body"), failure || parts(opened.kind, asset, entry));
  if (opened.isNew || (hadFocus && !$("detail").contains(document.activeElement))) {
    $("detail").focus({ preventScroll: true });
  }
  if (opened.isNew) {
    opened.isNew = false;
    $("detail").scrollTop = 0;
    scrollTo(0, 0);
    if (opened.line) goToLine(opened.line);
  }
}

const absence = ({ kind, name }) =>
  new Error(kind === "file" ? `${name} has no findings now.` : `No ${kind} is named "${name}".`);

function parts(kind, asset, entry) {
  const findings = entry?.findings ?? [];
  const why = kind !== "file" && keyed("why", link(address(["match"], { why: asset.name }), "", "Try it in Match"));
  if (why) why.addEventListener("click", () => withCurrentRequest(why, asset.name));
  const body = asset.instructions ?? asset.system_prompt;
  const rest = asset.line_count - asset.lines.length;
  return [
    el("h2", "", el("span", "line", asset.name, badge(kind === "file" ? "not loaded" : kind, kind)), why),
    kind !== "file" && asset.file && el("p", "path", asset.file),
    entry?.description && el("p", "", entry.description),
    findings.length && el("ul", "notes", findings.map((finding, number) => note(finding, number, asset))),
    kind !== "file" && keys(kind, asset),
    asset.lines.length ? source(asset.lines, findings) : body && el("pre", "", body),
    rest && el("p", "quiet", `The file has ${counted(rest, "more line")}.`),
  ];
}

function withCurrentRequest(anchor, name) {
  const query = document.querySelector('nav a[data-view="match"]').hash.split("?")[1];
  anchor.href = address(["match"], { ...Object.fromEntries(new URLSearchParams(query)), why: name });
}

function note(finding, number, asset) {
  const isShown = finding.line <= asset.lines.length;
  const place = isShown && keyed(`note ${number}`, el("button", "as-link", `Line ${finding.line}`));
  if (place) place.addEventListener("click", () => goToLine(finding.line));
  return el("li", "", badge(finding.code, finding.severity), " ", place, ` ${finding.message}`);
}

function goToLine(number) {
  const line = $("detail").querySelector(".source")?.children[number - 1];
  if (!line) return;
  line.tabIndex = -1;
  line.focus({ preventScroll: true });
  line.scrollIntoView({ block: "center" });
}

function keys(kind, asset) {
  const values = { ...asset, user_invocable: asset.user_invocable === false && "false" };
  if (kind === "agent") values.tools = asset.tools === null ? "all" : asset.tools.length ? asset.tools : "none";
  const isFilled = (value) => value && (typeof value !== "object" || Object.keys(value).length);
  const known = Object.entries(values).filter(([key, value]) => !NOT_LISTED.includes(key) && isFilled(value));
  const others = Object.entries(asset.extra).filter(([key]) => !isFilled(asset[key.replaceAll("-", "_")]));
  return el("dl", "", [
    ...known.flatMap(([key, value]) => [el("dt", "", key.replaceAll("_", " ")), el("dd", "", shown(value))]),
    ...others.flatMap(([key, value]) => [el("dt", "", key), el("dd", "", shown(value), " ", badge("other key"))]),
  ]);
}

function shown(value) {
  const text = (item) => (typeof item === "string" ? item : JSON.stringify(item));
  const chips = (items) => el("span", "chips", items.map((item) => el("span", "chip", item)));
  if (Array.isArray(value)) return chips(value.map(text));
  if (value && typeof value === "object") return chips(Object.entries(value).map(([key, item]) => `${key}: ${text(item)}`));
  return text(value ?? "");
}

function source(lines, findings) {
  const byLine = Map.groupBy(findings, (finding) => finding.line);
  const list = el("ol", "source", lines.map((text, index) => {
    const own = byLine.get(index + 1) ?? [];
    const notes = own.map((finding) => el("span", `inline-note ${finding.severity}`, finding.message));
    const line = el("li", own.length ? `marked ${own[0].severity}` : "", el("span", "", text), notes);
    line.dataset.line = index + 1;
    return line;
  }));
  list.ariaLabel = "The file";
  return list;
}
