// Shows the page that the address names, and keeps it up to date.
import { address, api, save } from "./api.js";
import { baselines } from "./baselines.js";
import { element, patch } from "./dom.js";
import { giveHints } from "./hints.js";
import { alerts, calls, sandboxes, search } from "./lists.js";
import { overview } from "./overview.js";
import { patchGently } from "./reading.js";
import { sandbox } from "./sandbox.js";
import { sql } from "./sql.js";
import { isFixed, switchZone, time, withZone, zoneName } from "./time.js";
import { audit, exception } from "./tuning.js";
import { problem } from "./widgets.js";

/**
 * It yields its whole content, again each time that it has more.
 * @typedef {(parameters: import("./dom.js").Row, cancelled: AbortSignal, isRefresh: boolean) => AsyncGenerator<import("./dom.js").Child[]>} Page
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

/** So that the address means the same rows tomorrow. A time that cannot be read is left for the page to refuse. */
async function fixPeriod() {
  const { name, parameters } = route();
  const hash = location.hash;
  const loose = ["since", "until"].filter((end) => !isFixed(parameters[end]));
  const period = loose.length > 0 && await Promise.resolve().then(() => api("period", { since: parameters.since, until: parameters.until })).catch(() => null);
  if (!period || hash !== location.hash) return;
  // A number this large has lost its last digits, which could round the end of a minute up into the next.
  for (const end of loose) parameters[end] = withZone(time(period[`${end}_ns`] - (end === "until" ? 1e6 : 0)));
  history.replaceState(history.state, "", address(name, parameters));
}

/** @param {boolean} isRefresh It then shows only the finished page, and only if that disturbs nothing. */
async function show(isRefresh) {
  visit.cancel.abort();
  visit = { cancel: new AbortController(), isLoading: true, restUntil: 0 };
  const own = visit;
  const scrolled = !isRefresh && history.state?.scrolled;
  showState(!isRefresh);
  await fixPeriod();
  const { name, parameters } = route();
  const began = Date.now();
  let fresh = null;
  try {
    for await (const children of (pages.get(name) ?? overview)(parameters, own.cancel.signal, isRefresh)) {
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
  if (scrolled) scrollTo(0, scrolled);
  own.isLoading = false;
  own.restUntil = own.cancel.signal.aborted ? Infinity : Date.now() + REST_FACTOR * (Date.now() - began);
  showState(false);
}

async function takePulse() {
  const pulse = await api("pulse").catch(() => null);
  part("#gone").hidden = Boolean(pulse);
  document.body.classList.toggle("gone", !pulse);
  source = pulse?.is_being_written ? "live" : "";
  part("#audit").hidden = !pulse?.audit;
  part("#audit").textContent = pulse?.audit === true ? "audit mode: nothing is stopped or withheld" : "audit mode: nothing is stopped";
  if (!visit.isLoading) showState(false);
  if (pulse && JSON.stringify(pulse) !== shownPulse && !visit.isLoading && Date.now() > visit.restUntil && !document.hidden) {
    shownPulse = JSON.stringify(pulse);
    show(true);
  }
  setTimeout(takePulse, PULSE_MS);
}

/** For when the reader comes back. */
function rememberScroll() {
  history.replaceState({ scrolled: scrollY }, "");
}

/** @param {string} what @param {unknown} error */
function showFailure(what, error) {
  part("#failure").textContent = `${what}: ${error instanceof Error ? error.message : error}`;
  part("#failure").hidden = false;
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element && event.target.closest("a");
  part("#failure").hidden = true;
  if (link) rememberScroll();
  if (!link || !link.hasAttribute("download")) return;
  event.preventDefault();
  save(link.href).catch((error) => showFailure("The download failed", error));
}

/** @param {HTMLFormElement} form */
function submit(form) {
  const { name, parameters } = route();
  const typed = Object.fromEntries([...new FormData(form)].map(([key, value]) => [key, ["since", "until"].includes(key) ? withZone(String(value)) : value]));
  rememberScroll();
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
  try {
    submit(/** @type {HTMLFormElement} */ (event.target));
  } catch (error) {
    showFailure("That cannot be searched for", error);
  }
});
addEventListener("hashchange", () => show(false));
document.body.addEventListener("click", followLink);
history.scrollRestoration = "manual";
giveHints();
showPreferences();
shownPulse = JSON.stringify(await api("pulse").catch(() => null));
show(false);
takePulse();
