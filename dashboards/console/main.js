// Shows the page that the address names.
import { alerts, calls, overview, problem, sandboxes, search, sql } from "./pages.js";
import { sandbox } from "./sandbox.js";
import { element } from "./widgets.js";

const REFRESH_MS = 10000;

/** @type {Map<string, (parameters: import("./widgets.js").Row) => Promise<import("./widgets.js").Child[]>>} */
const pages = new Map(Object.entries({ "": overview, alerts, sandboxes, sandbox, calls, search, sql }));
let latestRequest = 0;

function route() {
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { name, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

async function show() {
  const request = ++latestRequest;
  const { name, parameters } = route();
  const children = await (pages.get(name) ?? overview)(parameters).catch((error) => [problem(error)]);
  if (request !== latestRequest) return;
  document.querySelector("main")?.replaceChildren(element("div", children));
  document.title = `${document.querySelector("h1")?.textContent ?? "Error"} · sandwatch`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

setTheme(localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
document.querySelector("#theme")?.addEventListener("click", () => {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", theme);
  setTheme(theme);
});
addEventListener("hashchange", show);
setInterval(() => !document.hidden && !route().name && show(), REFRESH_MS);
show();
