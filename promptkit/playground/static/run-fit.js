// Fits what a model wrote to its card: long text folds, and a table too wide for it is stacked.
import { el } from "./dom.js";

const LONG_PIXELS = 440;
const LABEL_CHARACTERS = 80;

// Stacked, a table has one line for each cell, with the column's heading beside it.
export function fitTables(container) {
  for (const table of container.querySelectorAll("table")) {
    table.classList.remove("stacked");
    if (table.scrollWidth <= table.clientWidth) continue;
    const labels = [...table.rows[0].cells].map((cell) => cell.textContent.slice(0, LABEL_CHARACTERS));
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = labels[cell.cellIndex];
    table.classList.add("stacked");
  }
}

// In the next frame, since a size must not change while sizes are being reported.
const sizes = new ResizeObserver((entries) => requestAnimationFrame(() => {
  for (const { target } of entries) {
    fitTables(target);
    if (target.parentNode?.matches(".fold-window")) target.closest(".fold").classList.toggle("long", target.offsetHeight > LONG_PIXELS);
  }
}));

export const forgetSizes = () => sizes.disconnect();

export function fitted(node) {
  sizes.observe(node);
  return node;
}

export function foldable(node) {
  const button = el("button", "as-link");
  const fold = el("div", "fold", el("div", "fold-window", fitted(node)), button);
  const setOpen = (isOpen) => {
    fold.classList.toggle("open", isOpen);
    button.ariaExpanded = String(isOpen);
    button.textContent = isOpen ? "Show less" : "Show all";
  };
  button.addEventListener("click", () => {
    setOpen(!fold.matches(".open"));
    if (!fold.matches(".open")) button.scrollIntoView({ block: "nearest" });
  });
  // The keyboard can reach a link in the hidden part.
  node.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && setOpen(true));
  setOpen(false);
  return fold;
}
