// One sandbox's page.
import { problem } from "./pages.js";
import {
  actionBadge, address, api, badge, callColumns, callLink, element, eventColumns, form, link, message, priorityBadge,
  sandboxLink, section, table, time,
} from "./widgets.js";

/** @typedef {import("./widgets.js").Row} Row */

const TIMELINE_SIZE = 200;
const PROCESSES_SHOWN = 3000;
const DEEPEST_INDENT = 30;

/** @param {Row} story */
function heading({ sandbox, containers, gaps, call }) {
  const lasted = sandbox.ended_ns ? `ran for ${((sandbox.ended_ns - sandbox.started_ns) / 1e9).toFixed(1)} s` : "is running";
  return [
    call ? element("h1", `Call ${call} in `, sandboxLink(sandbox)) : element("h1", `Sandbox ${sandbox.id}`),
    element("p.faint",
      sandbox.verified ? badge("verified", "good") : badge("unverified", "faint"),
      gaps.length ? badge("the record has gaps", "caution") : badge("no gaps", "good"),
      `Started ${time(sandbox.started_ns)}, and ${lasted}. ${sandbox.received.toLocaleString()} trace points. `,
      sandbox.pod && `Pod ${sandbox.namespace}/${sandbox.pod}. `,
      containers.map((/** @type {Row} */ container) => container.image && `${container.name ?? ""} ${container.image} `)),
  ];
}

/** @param {Row} row */
function alertStory(row) {
  const { action, ancestry } = row.alert;
  return element("article",
    element("p", priorityBadge(row.priority), actionBadge(row.action, row.action_status), element("strong", row.rule),
      element("span.faint", ` at ${time(row.time_ns, false)}`, row.count > 1 && `, ${row.count} times`,
        action.method && `; by ${action.method} after ${action.delay_ms.toFixed(1)} ms`, action.detail && ` (${action.detail})`)),
    element("p", message(row), row.call && " In call ", callLink(row)),
    ancestry.length > 0 && element("p.faint", element("code",
      ancestry.map((/** @type {Row} */ process) => `${process.name ?? "(unknown)"} (${process.pid})`).reverse().join(" → "))),
    element("details", element("summary", "Lead-up"), table(eventColumns, row.lead_up)));
}

/** @param {Row} process */
function branch(process) {
  const line = element(process.alerts.length ? "div.alarm" : "div",
    element("span.faint", process.depth ? "└ " : "", `${process.pid} `),
    [...process.earlier, process.cmdline ?? "(unknown)"].join("  ⇒  "),
    process.forked && element("span.faint", " (fork)"),
    process.call && !process.ppid && badge(`call ${process.call}`, "faint"),
    process.stdio_socket && badge(`stdio ${process.stdio_socket}`, "caution"),
    process.exit_status !== null && badge(`exit ${process.exit_status}`, "faint"),
    process.alerts.map((/** @type {Row} */ alert) => badge(alert.rule, "alarm")));
  line.style.paddingLeft = `${1.2 * Math.min(process.depth, DEEPEST_INDENT)}rem`;
  return line;
}

/** @param {Row[]} processes */
function tree(processes) {
  const shown = processes.filter((process, i) => i < PROCESSES_SHOWN || process.alerts.length);
  return section("Processes", element("div.tree.scroll", shown.map(branch)),
    shown.length < processes.length && element("p.faint", `${processes.length - shown.length} more are not shown.`));
}

/** @param {Row[]} rows */
function connections(rows) {
  return section("Connections", element("div.scroll", table([
    ["Time", (row) => time(row.time_ns, false)],
    ["Kind", (row) => row.direction],
    ["Address", (row) => element("code", row.address, row.port !== null && `:${row.port}`)],
    ["Times", (row) => row.count],
    ["Result", (row) => row.result],
    ["Program", (row) => element("code", row.exe)],
  ], rows)));
}

/** @param {Row[]} rows */
function files(rows) {
  const list = (/** @type {Row[]} */ some) => element("div.scroll", table([
    ["Use", (file) => [(file.writes || file.bytes_written) > 0 && badge("written", "caution"), file.reads > 0 && badge("read", "faint")]],
    ["Bytes", (file) => (file.bytes_read + file.bytes_written).toLocaleString()],
    ["Program", (file) => element("code", file.exe)],
    ["Path", (file) => element("code", file.path)],
  ], some));
  const routine = rows.filter((file) => file.routine && !file.writes);
  return section("Files", list(rows.filter((file) => !file.routine || file.writes)),
    element("details", element("summary", `${routine.length} libraries and the like`), list(routine)));
}

/** @param {Row} parameters */
async function timeline(parameters) {
  const { rows } = await api("events", { ...parameters, limit: TIMELINE_SIZE });
  return element("div",
    rows.length === TIMELINE_SIZE && element("p", link(address("sandbox", { ...parameters, through: rows[0].event - 1 }), "Earlier")),
    element("div.scroll", table(eventColumns, rows)));
}

/** @param {Row} given */
export async function sandbox(given) {
  const story = await api("report", { sandbox: given.sandbox, call: given.call });
  const parameters = { ...given, sandbox: `@${story.sandbox.sandbox}` };
  return [
    ...heading(story),
    story.alerts.length > 0 && section("Alerts", story.alerts.map(alertStory)),
    story.gaps.length > 0 && section("Gaps", table([
      ["From", (gap) => time(gap.from_ns, false)], ["To", (gap) => time(gap.to_ns, false)],
      ["Lost", (gap) => gap.lost ?? "unknown"], ["Cause", (gap) => gap.cause],
    ], story.gaps)),
    story.calls.length > 0 && section("Latest calls", element("div.scroll", table(callColumns, [...story.calls].reverse()))),
    tree(story.processes),
    connections(story.connections),
    files(story.files),
    section("Timeline", form("sandbox", parameters, { where: "Condition, such as evt.type = execve" }),
      await timeline(parameters).catch(problem)),
  ];
}
