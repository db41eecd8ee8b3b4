import { address, apiAddress } from "./api.js";
import { element, having } from "./dom.js";
import { time } from "./time.js";

/** @typedef {import("./dom.js").Row} Row */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {[heading: string, cell: (row: Row) => Child | Child[]]} Column */

/** @param {string} href @param {Child} text */
export function link(href, text) {
  return having(element("a", text), { href });
}

/** @param {string} text @param {string} tone */
export function badge(text, tone) {
  return element(`span.badge.${tone}`, text);
}

/** main.js says what each command does. @param {string} command @param {string} text */
export function button(command, text) {
  return having(element("button", text), { type: "button", "data-command": command });
}

/** @param {string} key @param {Child} title @param {...(Child | Child[])} children */
export function section(key, title, ...children) {
  return having(element("section", element("h2", title), ...children), { "data-key": key });
}

/** @param {number} amount @param {string} things A plural, which may have words before it. */
export function counted(amount, things) {
  return `${amount.toLocaleString("en")} ${amount === 1 ? things.replace(/(?<=x)es$|s$/, "") : things}`;
}

/** @param {unknown} error */
export function problem(error) {
  const lines = (error instanceof Error ? error.message : String(error)).split("\n");
  return having(element("section.alarm", element("pre", lines.map((line) => element("div", line)))), { role: "alert" });
}

/** @param {Row} row */
function identity(row) {
  return row.key ?? row.uuid ?? row.event ?? [row.sandbox, row.call, row.started_ns, row.time_ns, row.path, row.name, row.exe].join();
}

/** @param {Column[]} columns @param {Row} row */
export function tableRow(columns, row) {
  const cells = columns.map(([heading, cell]) => having(element("td", cell(row)), { "data-label": heading }));
  return having(element("tr", cells), { "data-key": identity(row), "aria-current": row.is_current && "true" });
}

/** @param {Column[]} columns @param {HTMLElement[]} lines */
export function tableOf(columns, lines) {
  if (!lines.length) return element("p.faint", "None.");
  return element("table", element("thead", element("tr", columns.map(([heading]) => element("th", heading)))), element("tbody", lines));
}

/** @param {Column[]} columns @param {Row[]} rows */
export function table(columns, rows) {
  return tableOf(columns, rows.map((row) => tableRow(columns, row)));
}

/** @param {...Child} children */
export function scrolling(...children) {
  return having(element("div.scroll", children), { tabindex: 0 });
}

/** @param {...(Child | Child[])} children */
export function toolbar(...children) {
  return element("p.toolbar", ...children);
}

/** @param {string} route @param {Row} parameters @param {string} text */
export function download(route, parameters, text) {
  return having(link(apiAddress(route, parameters), text), { download: true });
}

/** @param {string} route @param {Row} parameters */
export function downloads(route, parameters) {
  return ["csv", "json"].map((format) => download(route, { ...parameters, format }, format.toUpperCase()));
}

/** @param {string} name @param {string} label @param {Row} parameters */
export function input(name, label, parameters) {
  const field = name === "query" ? element("textarea") : element("input");
  if (name === "query") field.append(parameters.query ?? "");
  return having(field, { name, autocomplete: name === "where" && "off", placeholder: label, "aria-label": label, value: name !== "query" && parameters[name], "data-key": name });
}

/** @param {string} name @param {string} label @param {Row} parameters @param {[value: string, text: string][]} choices */
export function picker(name, label, parameters, choices) {
  const chosen = parameters[name] ?? "";
  const all = new Map([["", label], ...choices]);
  if (!all.has(chosen)) all.set(chosen, chosen);
  const options = [...all].map(([value, text]) => having(Object.assign(element("option", text), { value }), { selected: value === chosen, "data-key": `=${value}` }));
  return having(element("select", options), { name, "aria-label": label, "data-key": name });
}

/** Submitting it only changes the address, so that every view can be linked to. @param {...(Child | Child[])} fields */
export function form(...fields) {
  return having(element("form", ...fields, element("button", "Search")), { "data-key": "form" });
}

/** @param {Row} parameters @param {string} text */
export function sandboxPageLink(parameters, text) {
  return link(address("sandbox", parameters), text);
}

/** @param {string} title @param {string} tone @param {Row} chart @param {Row[]} series */
export function barChart(title, tone, chart, series) {
  const shape = (/** @type {string} */ name) => document.createElementNS("http://www.w3.org/2000/svg", name);
  const svg = having(shape("svg"), { viewBox: `0 0 ${chart.buckets} 100`, preserveAspectRatio: "none", class: tone, role: "img", "aria-label": `${title} over time` });
  const tallest = Math.max(1, ...series.map((bar) => bar.count));
  for (const { bucket, count } of series) {
    const height = Math.max(2, 100 * count / tallest);
    const bar = svg.appendChild(having(shape("rect"), { x: bucket, y: 100 - height, width: 0.8, height }));
    bar.appendChild(shape("title")).textContent = `${count} from ${time(chart.start_ns + bucket * chart.step_ns)}`;
  }
  const ends = [chart.start_ns, chart.start_ns + chart.buckets * chart.step_ns];
  return section(title, title,
    element("div.figure", series.reduce((sum, bar) => sum + bar.count, 0).toLocaleString("en")),
    svg, element("div.axis.faint", ends.map((end) => element("span", time(end)))));
}
