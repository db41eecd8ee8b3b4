// Names the fields that fit the word being typed in a condition.
import { api } from "./api.js";
import { element, having } from "./dom.js";

const SHOWN = 8;
const box = /** @type {HTMLElement} */ (document.querySelector("#hints"));

/** @type {Promise<import("./dom.js").Row> | undefined} */
let fields;

/** @param {EventTarget | null} target @returns {target is HTMLInputElement} */
const isCondition = (target) => target instanceof HTMLInputElement && target.name === "where";

/** A field comes first, or after a connective or a parenthesis. @param {HTMLInputElement} input */
function wordAtCaret(input) {
  return /(?:^\s*|\b(?:and|or|not)\s+|\(\s*)([a-z][\w.]*)$/.exec(input.value.slice(0, input.selectionStart ?? 0))?.[1];
}

/** @param {HTMLInputElement} input */
async function offer(input) {
  fields ??= api("fields");
  const { rows } = await fields.catch(() => ({ rows: [] }));
  const word = wordAtCaret(input);
  const fitting = word ? rows.filter((/** @type {{field: string}} */ { field }) => field.includes(word)) : [];
  fitting.sort((/** @type {{field: string}} */ a, /** @type {{field: string}} */ b) => a.field.indexOf(word ?? "") - b.field.indexOf(word ?? ""));
  box.replaceChildren(...fitting.slice(0, SHOWN).map((/** @type {{field: string, meaning: string}} */ { field, meaning }) =>
    having(element("div", element("code", field), " ", element("span.faint", meaning)), { "data-field": field })));
  const { left, bottom } = input.getBoundingClientRect();
  Object.assign(box.style, { left: `${left + scrollX}px`, top: `${bottom + scrollY + 2}px` });
}

/** Returns false if there was nothing to add. @param {HTMLInputElement} input @param {Element | null} hint */
function complete(input, hint) {
  const [field, word, caret] = [hint?.getAttribute("data-field"), wordAtCaret(input), input.selectionStart ?? 0];
  if (field && word) input.setRangeText(`${field} `, caret - word.length, caret, "end");
  box.replaceChildren();
  return Boolean(field && word);
}

export function giveHints() {
  addEventListener("input", ({ target }) => isCondition(target) && offer(target));
  for (const type of ["focusout", "submit"]) addEventListener(type, () => box.replaceChildren());
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") box.replaceChildren();
    if (event.key === "Tab" && !event.shiftKey && isCondition(event.target) && complete(event.target, box.firstElementChild)) event.preventDefault();
  });
  box.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (isCondition(document.activeElement)) complete(document.activeElement, /** @type {Element} */ (event.target).closest("[data-field]"));
  });
}
