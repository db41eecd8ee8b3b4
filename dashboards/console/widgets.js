// Everything from a sandbox is hostile, so the page is built from nodes and text, and never from markup.

/** @typedef {Record<string, any>} Row */
/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {[heading: string, cell: (row: Row) => Child | Child[]]} Column */

/**
 * Controls and direction overrides would hide or reorder text, so they are spelled out.
 * @param {string} text
 */
export function visible(text) {
  const spell = (/** @type {string} */ character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\n", "\\n").replace(/[\p{Cc}\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu, spell);
}

/**
 * @param {string} name A tag, with any classes after dots.
 * @param {...(Child | Child[])} children
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) node.append(visible(String(child)));
  }
  return node;
}

/** @param {string} page @param {Row} parameters */
export function address(page, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return `#/${page}${query && "?"}${query}`;
}

/** @param {string} href @param {Child} text */
export function link(href, text) {
  return Object.assign(element("a", text), { href });
}

/** @param {string} route @param {Row} parameters @returns {Promise<Row>} */
export async function api(route, parameters = {}) {
  const reply = await fetch(address(route, parameters).replace("#/", "api/"));
  if (reply.status === 401) location.reload();
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

/** @param {number | null} nanoseconds */
export function time(nanoseconds, withDate = true) {
  if (!nanoseconds) return "";
  const date = new Date(nanoseconds / 1e6);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString();
  return withDate ? local.slice(0, 19).replace("T", " ") : local.slice(11, 23);
}

/** @param {string} text @param {string} tone */
export function badge(text, tone) {
  return element(`span.badge.${tone}`, text);
}

/** @param {string} title @param {...(Child | Child[])} children */
export function section(title, ...children) {
  return element("section", element("h2", title), ...children);
}

/** @param {Column[]} columns @param {Row[]} rows */
export function table(columns, rows) {
  if (!rows.length) return element("p.faint", "None.");
  return element("table",
    element("tr", columns.map(([heading]) => element("th", heading))),
    rows.map((row) => element("tr", columns.map(([, cell]) => element("td", cell(row))))));
}

/**
 * Submitting it only changes the address, so that every view can be linked to.
 * @param {string} page
 * @param {Row} parameters
 * @param {Record<string, string>} hints By the name of each field.
 */
export function form(page, parameters, hints) {
  const fields = Object.entries(hints).map(([name, placeholder]) => Object.assign(
    document.createElement(name === "query" ? "textarea" : "input"),
    { name, placeholder, ariaLabel: placeholder, value: parameters[name] ?? "" }));
  const node = element("form", fields, element("button", "Search"));
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = address(page, { ...parameters, through: "", ...Object.fromEntries(fields.map((f) => [f.name, f.value])) });
  });
  return node;
}

/** @param {string} title @param {string} tone @param {Row} chart @param {Row[]} series */
export function barChart(title, tone, chart, series) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  const tallest = Math.max(1, ...series.map((bar) => bar.count));
  svg.setAttribute("viewBox", `0 0 ${chart.buckets} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.classList.add(tone);
  for (const { bucket, count } of series) {
    const bar = svg.appendChild(document.createElementNS(namespace, "rect"));
    const height = Math.max(2, 100 * count / tallest);
    for (const [name, value] of Object.entries({ x: bucket, y: 100 - height, width: 0.8, height })) bar.setAttribute(name, value);
    bar.appendChild(document.createElementNS(namespace, "title")).textContent =
      `${count} from ${time(chart.start_ns + bucket * chart.step_ns)}`;
  }
  const ends = [chart.start_ns, chart.start_ns + chart.buckets * chart.step_ns];
  return section(title,
    element("div.figure", series.reduce((sum, bar) => sum + bar.count, 0).toLocaleString()),
    svg, element("div.axis.faint", ends.map((end) => element("span", time(end)))));
}

/** @param {Row} row */
export function sandboxLink(row) {
  return link(address("sandbox", { sandbox: `@${row.sandbox}` }), row.id || `@${row.sandbox}`);
}

/** @param {string} priority */
export function priorityBadge(priority) {
  const grave = ["Emergency", "Alert", "Critical", "Error"].includes(priority);
  return badge(priority, grave ? "alarm" : priority === "Warning" ? "caution" : "faint");
}

/** @param {string} action @param {string} status */
export function actionBadge(action, status) {
  return action !== "alert" && badge(`${action}: ${status}`, status === "done" ? "good" : "caution");
}

/** The output, less the time and priority before it and the workload after it. @param {Row} alert */
export function message(alert) {
  const end = alert.output.lastIndexOf(` container_id=${alert.container_id?.slice(0, 12)}`);
  return alert.output.slice(0, end < 0 ? undefined : end).replace(/^\S+ \S+ /, "");
}

/** @type {Column[]} */
export const eventColumns = [
  ["Time", (event) => time(event.time_ns, false)],
  ["Pid", (event) => event.pid],
  ["Program", (event) => element("code", event.exe)],
  ["Type", (event) => event.type],
  ["Detail", (event) => element(event.result < 0 ? "code.faint" : "code", event.detail)],
];

/** Leads to the call's own part of its sandbox's story. @param {Row} row */
export function callLink(row) {
  return row.call && link(address("sandbox", { sandbox: `@${row.sandbox}`, call: row.call }), row.call);
}

/** @type {Record<string, string>} */
const verdictTones = { clean: "good", running: "faint", alerted: "caution", incomplete: "caution", stopped: "alarm" };

/** @type {Column[]} */
export const callColumns = [
  ["Started", (call) => time(call.started_ns)],
  ["Sandbox", sandboxLink],
  ["Call", callLink],
  ["Verdict", (call) => [badge(call.verdict, verdictTones[call.verdict]), call.exit_status !== null && badge(`exit ${call.exit_status}`, "faint")]],
  ["Labels", (call) => Object.entries(call.labels ?? {}).map(([key, value]) => badge(`${key}=${value}`, "faint"))],
  ["Command", (call) => element("code", call.cmdline)],
];
