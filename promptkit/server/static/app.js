import { $, ask } from "./dom.js";
import * as library from "./library.js";
import * as match from "./match.js";
import * as run from "./run.js";

const POLL_MILLISECONDS = 500;
const FIRST_FIELD = { match: "query", library: "search", run: "task" };
let view = "match";
let version = null;
let summary = "";

function route() {
  const [wanted, kind, name] = location.hash.slice(1).split("/");
  view = Object.hasOwn(FIRST_FIELD, wanted) ? wanted : "match";
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.hash === `#${view}`;
    $(`view-${link.hash.slice(1)}`).hidden = !isCurrent;
    if (isCurrent) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  if (name) library.openAsset(kind, decodeURIComponent(name), true);
}

async function followFiles() {
  let isLost = false;
  try {
    const latest = (await ask("version")).version;
    if (latest !== version) {
      const loaded = await ask("library");
      for (const part of [match, library, run]) part.setLibrary(loaded, version === null);
      const skills = loaded.assets.filter((asset) => asset.kind === "skill").length;
      summary = `Watching ${skills} skills and ${loaded.assets.length - skills} agents`;
      version = latest;
    }
  } catch {
    isLost = true;
  }
  const status = isLost ? "The server is not answering" : summary;
  if ($("status").textContent !== status) $("status").textContent = status;
  $("status").classList.toggle("lost", isLost);
  setTimeout(followFiles, POLL_MILLISECONDS);
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    $(FIRST_FIELD[view]).focus();
  }
});
addEventListener("hashchange", route);
route();
followFiles();
