// What a view shows is kept after the "#", so a reload, Back and a shared link all restore it.
// Browsers send none of that to the server.

// Browsers refuse a page that rewrites its address several times a second.
const PAUSE_MILLISECONDS = 350;
let waiting = null;
let timer = null;

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function readAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [view, kind, ...name] = path.split("/").map(decoded);
  return { view, kind, name: name.join("/"), values: new URLSearchParams(query.join("?")) };
}

export function address(parts, values = {}) {
  const path = parts.map((part) => encodeURIComponent(part.toWellFormed())).join("/");
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return query ? `#${path}?${query}` : `#${path}`;
}

// A view's link in the header leads back to where the user left it.
export function rememberInLink(view, href) {
  document.querySelector(`nav a[data-view="${view}"]`).href = href;
}

export function remember(view, href) {
  rememberInLink(view, href);
  waiting = { href, from: location.hash };
  if (!timer) tick();
}

function tick() {
  timer = waiting && setTimeout(tick, PAUSE_MILLISECONDS);
  write();
}

function write() {
  if (waiting?.from === location.hash) history.replaceState(null, "", waiting.href);
  waiting = null;
}

addEventListener("click", write, { capture: true });
