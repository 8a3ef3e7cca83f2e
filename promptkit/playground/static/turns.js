// The messages that come before the request in the Match view.
import { $, el } from "./dom.js";

const ROLES = { user: "User", assistant: "Assistant" };

export const readTurns = () =>
  [...$("earlier").children].map((item) => [item.dataset.role, item.querySelector("textarea").value]);

export function setTurns(messages) {
  $("earlier").replaceChildren(...messages.map(([role, text]) => message(role, text)));
}

// From an address, which anyone can have edited.
export function parseTurns(text) {
  try {
    return JSON.parse(text).filter(([role, said]) => Object.hasOwn(ROLES, role) && typeof said === "string");
  } catch {
    return [];
  }
}

function message(role, text) {
  const field = el("textarea");
  field.value = text;
  field.rows = 1;
  field.placeholder = role === "assistant" ? "Its reply, if that matters" : "";
  const remove = el("button", "remove", "×");
  remove.type = "button";
  remove.ariaLabel = `Remove this message of the ${role}`;
  const item = el("li", "", el("label", "", el("span", "", ROLES[role]), field), remove, el("p", "adds"));
  item.dataset.role = role;
  remove.addEventListener("click", () => {
    (item.nextElementSibling?.querySelector("textarea") ?? $("query")).focus();
    item.remove();
    $("earlier").dispatchEvent(new Event("input", { bubbles: true }));
  });
  return item;
}

export function addTurn() {
  const reply = message("assistant", "");
  $("earlier").append(message("user", $("query").value), reply);
  $("query").value = "";
  reply.querySelector("textarea").focus();
}

// Under each of the user's messages, what it added to the prompt.
export function showAdditions(turns) {
  const places = [...$("earlier").querySelectorAll(".adds"), $("query-adds")];
  for (const place of places) place.replaceChildren();
  for (const [number, { index, agent, added }] of (places.length > 1 ? turns : []).entries()) {
    const chips = added.map(({ name, part }) => el("span", "chip added", `+ ${name}`, part && el("q", "", part)));
    const role = agent && el("span", "chip agent", `+ agent ${agent}`);
    const title = el("span", "", `Turn ${number + 1}`, !(role || chips.length) && " adds nothing");
    places[index]?.append(title, role || "", ...chips);
  }
}
