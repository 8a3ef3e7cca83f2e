// The cases under other settings. It runs only on a click, and downloads only on another.
import { $, ask, badge, causeOf, el, say } from "./dom.js";

const COLUMNS = ["Eagerness", "Passed", "Recall", "Precision", "Silence", "Tokens"];
let isRunning = false;
let saves = 0;

export const percent = (share) => (share === null ? "–" : `${Math.round(share)}%`);

export function markOutdated() {
  saves += 1;
  if ($("comparison").hidden || isRunning) return;
  $("comparison").classList.add("outdated");
  say($("compare-status"), "Files have changed since this comparison.");
}

function heading(text, scope, ...more) {
  const cell = el("th", "", text, more);
  cell.scope = scope;
  return cell;
}

function line(row) {
  const mark = row.is_current ? badge("current", "agent") : row.is_best && badge("best", "good");
  const change = (places, sign, tone, verb) => {
    const node = places.length && el("small", tone, ` ${sign}${places.length}`);
    if (node) node.title = `It ${verb} ${places.join(", ")}`;
    return node;
  };
  return el(
    "tr",
    "",
    heading(`${row.eagerness} `, "row", mark),
    el("td", "", String(row.passed), change(row.fixed, "+", "good", "fixes"), change(row.broken, "−", "error", "breaks")),
    [row.recall, row.precision, row.silence].map((share) => el("td", "", percent(share))),
    el("td", "", row.mean_tokens.toLocaleString("en")),
  );
}

function show({ rows, advice, settings, problem, needs_download: needsDownload }) {
  const groups = [...Map.groupBy(rows, (row) => row.semantic)].map(([hasEmbeddings, own]) => {
    const title = heading(hasEmbeddings ? "With embeddings" : "Without embeddings", "rowgroup");
    title.colSpan = COLUMNS.length;
    return el("tbody", "", el("tr", "", title), own.map(line));
  });
  $("settings-table").replaceChildren(el("thead", "", el("tr", "", COLUMNS.map((text) => heading(text, "col")))), ...groups);
  say($("advice"), advice);
  say($("best-settings"), settings);
  say($("embeddings-problem"), problem && `Embeddings were not compared. ${problem}`);
  if (!needsDownload && document.activeElement === $("download")) $("compare").focus();
  $("download").hidden = !needsDownload;
  $("comparison").hidden = false;
  $("comparison").classList.remove("outdated");
}

async function compare(embeddings, status) {
  if (isRunning) return;
  const before = saves;
  isRunning = true;
  say($("compare-status"), status);
  try {
    show(await ask("compare", { embeddings }));
    say($("compare-status"), "");
  } catch (error) {
    $("comparison").hidden = true;
    say($("compare-status"), causeOf(error));
  }
  isRunning = false;
  if (saves !== before) markOutdated();
}

$("compare").addEventListener("click", () => compare("cached", "Running the cases under each setting…"));
$("download").addEventListener("click", () => compare("download", "Downloading the model, then running the cases…"));
