// The words and small marks that the list of runs and the agents' cards share.
import { badge, counted } from "./dom.js";

// Writing the same text again would drop a selection, and be announced again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setStatus(node, status) {
  node.className = `badge ${status}`;
  setText(node, status);
}

function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function cost({ elapsed_secs, usage }) {
  if (!usage) return "";
  const tokens = `${usage.is_estimate ? "about " : ""}${counted(usage.total_tokens, "token")}`;
  return usage.total_tokens ? `${duration(elapsed_secs)} · ${tokens}` : duration(elapsed_secs);
}

export function showTally(node, children = {}, statuses = ["running", "completed", "stopped", "failed", "refused"]) {
  const badges = statuses.filter((status) => children[status]).map((status) => badge(`${children[status]} ${status}`, status));
  if (node.textContent !== badges.map((each) => each.textContent).join("")) node.replaceChildren(...badges);
}
