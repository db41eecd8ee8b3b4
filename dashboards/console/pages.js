import {
  actionBadge, address, api, badge, barChart, callColumns, callLink, element, eventColumns, form, link, message,
  priorityBadge, sandboxLink, section, table, time,
} from "./widgets.js";

/** @typedef {import("./widgets.js").Row} Row */
/** @typedef {import("./widgets.js").Column} Column */

const PAGE_SIZE = 200;
const filters = { sandbox: "Sandbox or pod", call: "Call", since: "Since, such as 1h", until: "Until" };

/** @type {Column[]} */
const alertColumns = [
  ["Time", (alert) => time(alert.time_ns)],
  ["Sandbox", sandboxLink],
  ["Call", callLink],
  ["Priority", (alert) => priorityBadge(alert.priority)],
  ["Rule", (alert) => [alert.rule, alert.count > 1 && ` ×${alert.count}`]],
  ["Response", (alert) => actionBadge(alert.action, alert.action_status)],
  ["What happened", message],
];

/** @type {Column[]} */
const sandboxColumns = [
  ["Sandbox", sandboxLink],
  ["Started", (sandbox) => time(sandbox.started_ns)],
  ["Ended", (sandbox) => time(sandbox.ended_ns) || badge("running", "good")],
  ["Points", (sandbox) => sandbox.received.toLocaleString()],
  ["Findings", (sandbox) => [
    sandbox.alerts > 0 && badge(`alerts: ${sandbox.alerts}`, "alarm"),
    sandbox.gaps > 0 && badge(`gaps: ${sandbox.gaps}`, "caution"),
    !sandbox.verified && badge("unverified", "faint"),
  ]],
  ["Workload", (sandbox) => [sandbox.pod && `${sandbox.namespace}/${sandbox.pod} `, sandbox.image]],
];

/** @param {unknown} error */
export function problem(error) {
  const lines = (error instanceof Error ? error.message : String(error)).split("\n");
  return element("section.alarm", element("pre", lines.map((line) => element("div", line))));
}

/** @param {Row} parameters */
export async function overview({ range }) {
  const [summary, alerts] = await Promise.all([api("overview", { range }), api("alerts", { limit: 10 })]);
  const { chart } = summary;
  return [
    element("h1", "Overview"),
    element("p.faint",
      summary.daemon && badge(summary.problems.replaceAll("\n", "; ") || "healthy", summary.problems ? "alarm" : "good"),
      `${summary.live_sandboxes} of ${summary.sandboxes} stored sandboxes are running. Charts: `,
      ["1h", "24h", "7d"].flatMap((choice) => [link(address("", { range: choice }), choice), " "])),
    element("div.columns", barChart("Events", "events", chart, chart.events), barChart("Alerts", "alarm", chart, chart.alerts),
      barChart("Gaps", "caution", chart, chart.gaps)),
    section("Latest alerts", table(alertColumns, alerts.rows.reverse())),
    section("Live sandboxes", table(sandboxColumns, summary.live)),
  ];
}

/**
 * @param {string} page @param {string} route @param {string} title
 * @param {Column[]} columns @param {string} example Of a condition.
 */
function listPage(page, route, title, columns, example) {
  /** @param {Row} parameters */
  async function results(parameters) {
    const limit = Number(parameters.limit) || PAGE_SIZE;
    const { rows } = await api(route, { ...parameters, limit });
    const older = route === "events" ? { through: rows[0]?.event - 1 } : { limit: limit * 5 };
    return section(`${rows.length} ${route}, newest first`, table(columns, [...rows].reverse()),
      rows.length === limit && element("p", link(address(page, { ...parameters, ...older }), "Older")));
  }
  return async (/** @type {Row} */ parameters) => [
    element("h1", title),
    form(page, parameters, { where: `Condition, such as ${example}`, ...filters }),
    await results(parameters).catch(problem),
  ];
}

export const alerts = listPage("alerts", "alerts", "Alerts", alertColumns, "alert.action = kill");
export const sandboxes = listPage("sandboxes", "sandboxes", "Sandboxes", sandboxColumns, "proc.name = curl");
export const calls = listPage("calls", "calls", "Calls", callColumns, "call.label[user] = 7");
export const search = listPage("search", "events", "Search events",
  [["Time", (event) => time(event.time_ns)], ["Sandbox", sandboxLink], ...eventColumns.slice(1)], "file.read = /etc/shadow");

/** @param {string} name @returns {Column} */
function resultColumn(name) {
  if (name === "sandbox") return [name, (row) => row.sandbox && sandboxLink({ sandbox: row.sandbox })];
  return [name, (row) => (name.endsWith("_ns") && row[name] > 1e18 ? time(row[name]) : element("code", row[name]))];
}

/** @param {Row} parameters */
export async function sql(parameters) {
  const saved = await api("queries");
  const result = parameters.query && await api("sql", parameters).then(
    ({ columns, rows, truncated }) => section(`${truncated ? "The first " : ""}${rows.length} rows`, table(columns.map(resultColumn), rows)),
    problem);
  return [
    element("h1", "SQL"),
    form("sql", parameters, { query: "A SELECT, or a saved query's name", parameter: "Its parameter, if any" }),
    result,
    section("Saved queries", table([
      ["Name", (query) => link(address("sql", { query: query.name }), query.name)],
      ["Parameter", (query) => query.parameter],
      ["Answers", (query) => query.description],
    ], saved.rows)),
  ];
}
