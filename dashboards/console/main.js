// Shows the page that the address names, and keeps it up to date.
import { address, api } from "./api.js";
import { baselines } from "./baselines.js";
import { element, patch } from "./dom.js";
import { alerts, calls, sandboxes, search } from "./lists.js";
import { overview } from "./overview.js";
import { patchGently } from "./reading.js";
import { sandbox } from "./sandbox.js";
import { sql } from "./sql.js";
import { switchZone, withZone, zoneName } from "./time.js";
import { audit, exception } from "./tuning.js";
import { problem } from "./widgets.js";

/**
 * It yields its whole content, again each time that it has more.
 * @typedef {(parameters: import("./dom.js").Row, cancelled: AbortSignal) => AsyncGenerator<import("./dom.js").Child[]>} Page
 */

const PULSE_MS = 2000;
/** A page that is slow to load is refreshed less often, so that it takes a tenth of the server's time at most. */
const REST_FACTOR = 10;

/** @type {Map<string, Page>} */
const pages = new Map(Object.entries({ "": overview, alerts, sandboxes, sandbox, calls, search, baselines, audit, exception, sql }));
const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = part("main");

/** @type {{cancel: AbortController, isLoading: boolean, restUntil: number}} */
let visit = { cancel: new AbortController(), isLoading: false, restUntil: 0 };
let shownPulse = "";
let source = "";

function route() {
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { name, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {boolean} isLoading */
function showState(isLoading) {
  main.ariaBusy = String(isLoading);
  part("#state").textContent = isLoading ? "Loading…" : source;
}

/** @param {Element} fresh */
function enter(fresh) {
  const { name, parameters } = route();
  const field = main.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  main.replaceChildren(fresh);
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · sandwatch`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  const wanted = [...main.querySelectorAll("section")].find((each) => each.dataset.key === parameters.show);
  const target = main.querySelector("tr[aria-current]") ?? wanted;
  scrollTo(0, 0);
  target?.scrollIntoView({ block: "center" });
  const focus = /** @type {HTMLElement} */ ((field && main.querySelector(`[name="${field}"]`)) || target || main);
  if (!focus.matches("[name]")) focus.tabIndex = -1;
  focus.focus({ preventScroll: true });
}

/** @param {boolean} isRefresh It then shows only the finished page, and only if that disturbs nothing. */
async function show(isRefresh) {
  visit.cancel.abort();
  visit = { cancel: new AbortController(), isLoading: true, restUntil: 0 };
  const own = visit;
  const { name, parameters } = route();
  const began = Date.now();
  let fresh = null;
  showState(!isRefresh);
  try {
    for await (const children of (pages.get(name) ?? overview)(parameters, own.cancel.signal)) {
      if (visit !== own) return;
      const isFirst = !fresh;
      fresh = element("div", children);
      if (!isRefresh && isFirst) enter(fresh);
      else if (!isRefresh) patch(main.children[0], fresh);
    }
  } catch (error) {
    fresh = null;
    if (visit === own && !isRefresh) enter(problem(error));
    shownPulse = "";
  }
  if (visit !== own) return;
  if (isRefresh && fresh && !main.querySelector("h1")) enter(fresh);
  else part("#newer").hidden = !isRefresh || !fresh || patchGently(main.children[0], fresh);
  own.isLoading = false;
  own.restUntil = own.cancel.signal.aborted ? Infinity : Date.now() + REST_FACTOR * (Date.now() - began);
  showState(false);
}

async function takePulse() {
  const pulse = await api("pulse").catch(() => null);
  part("#gone").hidden = Boolean(pulse);
  source = pulse?.is_being_written ? "live" : "";
  if (!visit.isLoading) showState(false);
  if (pulse && JSON.stringify(pulse) !== shownPulse && !visit.isLoading && Date.now() > visit.restUntil && !document.hidden) {
    shownPulse = JSON.stringify(pulse);
    show(true);
  }
  setTimeout(takePulse, PULSE_MS);
}

/** @param {HTMLFormElement} form */
function submit(form) {
  const { name, parameters } = route();
  const typed = Object.fromEntries([...new FormData(form)].map(([key, value]) => [key, ["since", "until"].includes(key) ? withZone(String(value)) : value]));
  const start = { before: "", after: "", through: "", at: "", offset: "", show: form.closest("section")?.dataset.key };
  const next = address(name, { ...parameters, ...start, ...typed });
  if (next === location.hash) show(false);
  else location.hash = next;
}

/** @type {Record<string, (button: HTMLElement) => void>} */
const commands = {
  cancel: () => visit.cancel.abort(),
  async copy(button) {
    const text = part("main pre");
    getSelection()?.selectAllChildren(text);
    // A page that is not on localhost or HTTPS has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(text.textContent ?? "").then(() => true, () => false);
    button.textContent = isCopied ? "Copied" : "Selected: press Ctrl+C";
  },
};

function showPreferences() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  part("#zone").textContent = `Times: ${zoneName()}`;
}

part("#theme").addEventListener("click", () => {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  showPreferences();
});
part("#zone").addEventListener("click", () => {
  switchZone();
  showPreferences();
  getSelection()?.empty();
  show(true);
});
part("#newer").addEventListener("click", () => show(false));
main.addEventListener("click", ({ target }) => target instanceof HTMLElement && commands[target.dataset.command ?? ""]?.(target));
main.addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && target.form?.requestSubmit());
main.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (target instanceof HTMLTextAreaElement && key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
});
main.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(/** @type {HTMLFormElement} */ (event.target));
});
addEventListener("hashchange", () => show(false));
showPreferences();
shownPulse = JSON.stringify(await api("pulse").catch(() => null));
show(false);
takePulse();
