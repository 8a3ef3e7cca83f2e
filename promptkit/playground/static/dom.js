import { address } from "./address.js";

const LONG_LIST = 1000;

// Strings only ever become text nodes, so skills and model output cannot become markup.
export function el(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const $ = (id) => document.getElementById(id);
export const badge = (text, tone = "") => el("span", `badge ${tone}`, text);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function say(node, text) {
  node.hidden = !text;
  if (node.textContent !== (text || "")) node.textContent = text || "";
}

export function link(href, className, ...children) {
  const node = el("a", className, ...children);
  node.href = href;
  return node;
}

export const assetLink = (kind, name) => link(address(["library", kind, name]), "name", name);

// A node with a key is the same node to the user after `redraw`.
export function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

// Replace a container's children, and keep the focus and what was unfolded.
export function redraw(container, children) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  const unfolded = new Set([...container.querySelectorAll("[open] > summary")].map((node) => node.dataset.key));
  container.replaceChildren(...children.filter(Boolean));
  for (const node of container.querySelectorAll("[data-key]")) {
    if (node.matches("summary")) node.parentNode.open = unfolded.has(node.dataset.key);
    if (focused && node.dataset.key === focused.dataset.key) node.focus({ preventScroll: true });
  }
}

// A long list is one stop for Tab, and the arrow keys move inside it.
export function rovingList(list, field) {
  const rows = () => [...list.querySelectorAll("a.row")];
  list.addEventListener("focusin", ({ target }) => {
    if (!target.matches("a.row")) return;
    for (const row of list.querySelectorAll('a.row[tabindex="0"]')) row.tabIndex = -1;
    target.tabIndex = 0;
  });
  list.addEventListener("keydown", (event) => {
    const all = rows();
    const at = all.indexOf(document.activeElement);
    const moves = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 10, PageUp: at - 10, Home: 0, End: Infinity };
    if (at < 0 || !(event.key in moves) || event.altKey) return;
    event.preventDefault();
    if (at === 0 && event.key === "ArrowUp") field.focus();
    else all[Math.max(0, Math.min(moves[event.key], all.length - 1))].focus();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    rows()[0]?.focus();
  });
  return (children) => {
    for (const child of children) child.querySelector("a.row")?.setAttribute("tabindex", -1);
    list.classList.toggle("long", children.length > LONG_LIST);
    redraw(list, children);
    const stop = list.querySelector("a.row:focus") ?? list.querySelector("a[aria-current]") ?? rows()[0];
    if (stop) stop.tabIndex = 0;
  };
}

// Only a page on localhost gets the clipboard. Any other selects the text where it is shown.
export async function copy(button, text, shown) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(shown);
    button.textContent = "Selected: copy it";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

export async function call(route, body, signal) {
  const post = { method: "POST", headers: { "content-type": "application/json" } };
  const response = await fetch(`api/${route}`, body && { ...post, body: JSON.stringify(body), signal });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server answered ${response.status}.`);
}

export const ask = async (route, body) => (await call(route, body)).json();

// That is how fetch fails. Any other error is an answer.
export const isUnanswered = (error) => error instanceof TypeError;
export const causeOf = (error) => (isUnanswered(error) ? "The server is not answering." : error.message);
