// One sandbox's page.
import { address, api } from "./api.js";
import {
  callColumns, callLink, callOutcome, connectionColumns, eventColumns, exceptionLink, fileColumns, labelBadges, lookupColumns, message, momentLink, outcomeBadge,
  priorityBadge, sandboxLink,
} from "./columns.js";
import { element, evidence, having } from "./dom.js";
import { PAGE_SIZE } from "./paging.js";
import { time } from "./time.js";
import { timeline } from "./timeline.js";
import { badge, counted, download, downloads, link, scrolling, section, table, toolbar } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */

const PROCESSES_SHOWN = 500;
const DEEPEST_INDENT = 30;

/** @param {Row} sandbox */
function lifetime(sandbox) {
  if (sandbox.ended_ns) return `ran for ${((sandbox.ended_ns - sandbox.started_ns) / 1e9).toFixed(1)} s`;
  return sandbox.running ? "is running" : "had not ended where this record stops";
}

/** @param {Row} call @param {Row} sandbox */
function callLifetime(call, sandbox) {
  if (call.ended_ns) return `ran for ${((call.ended_ns - call.started_ns) / 1e9).toFixed(2)} s`;
  return lifetime({ ...sandbox, ended_ns: null });
}

/** @param {string} title @param {string | undefined} text */
function listing(title, text) {
  return text && section(title, title, scrolling(...text.trimEnd().split("\n").map((line) => element("div", evidence(line || " ")))));
}

/** An id may name several calls, and then the newest is told of. @param {Row} story */
function callSummary({ calls, counts, sandbox }) {
  const call = calls.at(-1);
  return element("p", counts.calls > 1 && `The newest of ${counted(counts.calls, "calls")} with this id: `, callOutcome(call), call.why && `Why: ${call.why}. `,
    element("span.faint", `Started ${time(call.started_ns)}, and ${callLifetime(call, sandbox)}. `), labelBadges(call.labels));
}

/** @param {Row} sandbox */
function judge({ profile, profile_note: note }) {
  if (!profile) return note && element("p.faint", `Not judged for anomalies: ${note}.`);
  return element("p.faint", `Judged for anomalies by ${note}, `, note === "a baseline" ? link(address("baselines", { name: profile }), profile) : profile, ".");
}

/** @param {Row} story @param {Row} subject */
function heading(story, subject) {
  const { sandbox, containers, gaps, call, unseen, offender } = story;
  return having(element("div",
    call ? element("h1", `Call ${call} in `, sandboxLink(sandbox)) : element("h1", `Sandbox ${sandbox.id}`),
    call && callSummary(story),
    element("p.faint", call && "Its sandbox: ",
      sandbox.verified ? badge("verified", "good") : badge("unverified", "faint"),
      gaps.length ? badge("the record has gaps", "caution") : badge("no gaps", "good"),
      offender?.kills > 1 && badge(`restarted by its engine, and killed ${offender.kills} times`, "alarm"),
      !call && `Started ${time(sandbox.started_ns)}, and ${lifetime(sandbox)}. ${counted(sandbox.received, "trace points")}. `,
      !call && sandbox.network === "witnessed" && `It sent ${counted(sandbox.bytes_sent ?? 0, "bytes")}. `,
      sandbox.pod && `Pod ${sandbox.namespace}/${sandbox.pod}. `,
      sandbox.policy && `Policy ${sandbox.policy}. `,
      containers.map((/** @type {Row} */ container) => container.image && `${container.name ?? ""} ${container.image} `),
      labelBadges(sandbox.labels)),
    judge(sandbox),
    unseen && element("p.faint", `Not seen: ${unseen}.`),
    toolbar(download("report", { ...subject, format: "html" }, "Download the report"), download("export", subject, "Download the database")),
  ), { "data-key": "heading" });
}

/** @param {Row} row */
function alertStory(row) {
  const { action, ancestry } = row.alert;
  return having(element("article",
    element("p", priorityBadge(row.priority), outcomeBadge(row), element("strong", row.rule),
      element("span.faint", ` at ${time(row.time_ns, false)}`, row.count > 1 && `, ${row.count} times`,
        action.method && `; by ${action.method}`, action.delay_ms !== undefined && ` after ${action.delay_ms.toFixed(1)} ms`, action.detail && ` (${action.detail})`)),
    element("div", message(row), row.call && " In call ", callLink(row)),
    ancestry.length > 0 && element("p.faint", element("code",
      ancestry.map((/** @type {Row} */ process) => `${process.name ?? "(unknown)"} (${process.pid})`).reverse().join(" → "))),
    toolbar(row.event && momentLink(row, "Open the timeline here"), exceptionLink(row)),
    element("details", element("summary", "Lead-up"), table(eventColumns, row.lead_up))), { "data-key": row.uuid });
}

/** @param {string} list @param {string} which Are shown, of a longer list. @param {Row} story @param {Row} subject */
function restOf(list, which, story, subject) {
  const shown = story[list].length;
  return toolbar(story.counts[list] > shown && `These ${shown} are ${which}.`,
    link(address(list, subject), story.counts[list] > 1 ? `All ${counted(story.counts[list], list)}` : "As a list"), downloads(list, subject));
}

/** @param {Row} process */
function branch(process) {
  const line = element(process.alerts.length ? "div.alarm" : "div",
    element("span.faint", process.depth ? "└ " : "", `${process.pid} `),
    [...process.earlier, process.command].flatMap((cmdline, i) => [i > 0 && "  ⇒  ", evidence(cmdline ?? "(unknown)", "span")]),
    process.forked && element("span.faint", " (fork)"),
    process.call && !process.ppid && badge(`call ${process.call}`, "faint"),
    process.stdio_socket && badge(`stdio ${process.stdio_socket}`, "caution"),
    process.exit_status !== null && badge(`exit ${process.exit_status}`, "faint"),
    process.alerts.map((/** @type {Row} */ alert) => badge(alert.rule, "alarm")));
  return having(line, { style: `padding-left: ${1.2 * Math.min(process.depth, DEEPEST_INDENT)}rem`, "data-key": `${process.pid} ${process.started_ns}` });
}

/** @param {Row} story @param {Row} parameters */
function tree({ processes, has_more_processes: hasMore }, parameters) {
  const start = Number(parameters.processes) || 0;
  const from = (/** @type {number} */ first) => address("sandbox", { ...parameters, show: "processes", processes: first });
  return section("processes", `Processes (${processes.length.toLocaleString("en")}${hasMore ? " or more" : ""})`,
    toolbar(start > 0 && link(from(Math.max(start - PROCESSES_SHOWN, 0)), "Previous"),
      start + PROCESSES_SHOWN < processes.length && link(from(start + PROCESSES_SHOWN), "Next"),
      hasMore && "Later ones that raised no alert are on their calls' pages, and in the view processes."),
    scrolling(element("div.tree", processes.slice(start, start + PROCESSES_SHOWN).map(branch))));
}

/** @param {string} list @param {import("./widgets.js").Column[]} columns @param {Row[]} rows @param {Row} story @param {Row} parameters */
function activity(list, columns, rows, story, parameters) {
  const from = (/** @type {string} */ cursor) => address("sandbox", { ...parameters, show: list, [list]: cursor });
  const title = `${list[0].toUpperCase()}${list.slice(1)} (${story.counts[list].toLocaleString("en")})`;
  const content = [
    toolbar(parameters[list] && link(from(""), "First"), story.cursors[list] && link(from(story.cursors[list]), "Next"),
      rows.length > 0 && downloads(list, { sandbox: parameters.sandbox, call: parameters.call })),
    scrolling(table(columns, rows)),
  ];
  if (list !== "libraries") return section(list, title, content);
  return having(element("section", having(element("details", element("summary", `${title} and the like`), content), { open: parameters.show === list })), { "data-key": list });
}

/** @param {Row} story @param {Row} parameters */
function gaps({ gaps: rows, sandbox }, parameters) {
  const query = `SELECT * FROM gaps WHERE sandbox = ${parameters.sandbox.slice(1)} ORDER BY from_ns`;
  return section("gaps", "Gaps", sandbox.gaps > rows.length && toolbar(link(address("sql", { query }), `All ${counted(sandbox.gaps, "gaps")}`)), scrolling(table([
    ["From", (gap) => time(gap.from_ns, false)], ["To", (gap) => time(gap.to_ns, false)],
    ["Lost", (gap) => gap.lost ?? "unknown"], ["Cause", (gap) => gap.cause],
  ], rows.map((/** @type {Row} */ gap) => ({ ...gap, key: `${gap.cause} ${gap.from_ns}` })))));
}

/** @type {import("./main.js").Page} */
export async function* sandbox(given, cancelled, isRefresh) {
  const { files, libraries, connections, lookups, call } = given;
  const story = await api("report", { sandbox: given.sandbox, call, limit: PAGE_SIZE, files, libraries, connections, lookups });
  const subject = { sandbox: `@${story.sandbox.sandbox}`, call };
  const parameters = { ...given, ...subject };
  const filesThat = (/** @type {boolean} */ routine) => story.files.filter((/** @type {Row} */ file) => file.routine === routine);
  for await (const events of timeline(parameters, cancelled, isRefresh)) {
    yield [
      heading(story, subject),
      call && listing("Input", story.input ?? story.calls.at(-1).command),
      listing("Standard input", story.stdin),
      story.alerts.length > 0 && section("alerts", "Alerts", restOf("alerts", "the first, and the gravest", story, subject), scrolling(...story.alerts.map(alertStory))),
      story.gaps.length > 0 && gaps(story, parameters),
      story.calls.length > (call ? 1 : 0) && section("calls", "Calls", restOf("calls", "the latest", story, subject), scrolling(table(callColumns, [...story.calls].reverse()))),
      tree(story, parameters),
      activity("connections", connectionColumns, story.connections, story, parameters),
      story.counts.lookups > 0 && activity("lookups", lookupColumns, story.lookups, story, parameters),
      activity("files", fileColumns, filesThat(false), story, parameters),
      activity("libraries", fileColumns, filesThat(true), story, parameters),
      events,
    ];
  }
}
