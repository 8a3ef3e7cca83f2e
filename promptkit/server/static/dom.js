// Strings only ever become text nodes, so skills and model output cannot become markup.
export function el(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const $ = (id) => document.getElementById(id);
export const badge = (text, tone = "") => el("span", `badge ${tone}`, text);

export function showProblem(message) {
  $("problem").hidden = !message;
  $("problem").textContent = message ?? "";
}

export async function call(route, body, signal) {
  const post = { method: "POST", headers: { "content-type": "application/json" } };
  const response = await fetch(`api/${route}`, body && { ...post, body: JSON.stringify(body), signal });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server answered ${response.status}.`);
}

export const ask = async (route, body) => (await call(route, body)).json();

export function assetLink(kind, name) {
  const link = el("a", "name", name);
  link.href = `#library/${kind}/${encodeURIComponent(name)}`;
  return link;
}
