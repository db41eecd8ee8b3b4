// How each kind of row is shown.
import { address } from "./api.js";
import { element, evidence, having } from "./dom.js";
import { time } from "./time.js";
import { badge, link, sandboxPageLink } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */
/** @typedef {import("./widgets.js").Column} Column */

/** @type {Record<string, string>} */
const participles = {
  kill: "killed", pause: "paused", deny: "denied", "kill-call": "call killed", isolate: "isolated", resume: "resumed", attach: "attached",
  withhold: "withheld", redact: "redacted",
};

/** @type {Record<string, string>} */
const verdictTones = { clean: "good", running: "faint", alerted: "caution", incomplete: "caution", stopped: "alarm" };
/** @type {[value: string, text: string][]} */
export const callOutcomes = [
  ["released", "released"], ["redacted", "redacted"], ["withheld", "withheld"], ["timeout", "timed out"], ["deny", "denied"], ["kill-call", "killed"],
  ...Object.keys(verdictTones).map((verdict) => /** @type {[string, string]} */ ([verdict, `verdict: ${verdict}`])),
];
export const priorities = ["Emergency", "Alert", "Critical", "Error", "Warning", "Notice", "Informational", "Debug"];

/** @param {string} action @param {string} status */
export function outcomeInWords(action, status) {
  /** @type {Record<string, string>} */
  const words = { audit: `would have been ${participles[action]}; only recorded`, gone: "it had ended already" };
  if (action === "alert") return "alert only";
  if (action === "kill-call" && status === "audit") return "the call would have been killed; only recorded";
  return words[status] ?? `${action}: ${status}`;
}

/** @param {Row} row */
export function outcomeBadge({ action, action_status: status }) {
  return action !== "alert" && badge(outcomeInWords(action, status), status === "done" ? "good" : "caution");
}

/** @param {string} priority */
export function priorityBadge(priority) {
  if (priority === "Warning") return badge(priority, "caution");
  return badge(priority, priorities.indexOf(priority) < priorities.indexOf("Warning") ? "alarm" : "faint");
}

/** @param {Row} row */
export function sandboxLink(row) {
  const name = row.id || `@${row.sandbox}`;
  return having(sandboxPageLink({ sandbox: `@${row.sandbox}` }, /^[0-9a-f]{64}$/.test(name) ? name.slice(0, 12) : name), { title: name });
}

/** Leads to the call's own part of its sandbox's story. @param {Row} row */
export function callLink(row) {
  return row.call && sandboxPageLink({ sandbox: `@${row.sandbox}`, call: row.call }, row.call);
}

/** @param {Row} row An alert or an event. @param {string} text */
export function momentLink(row, text) {
  return row.event ? having(sandboxPageLink({ sandbox: `@${row.sandbox}`, at: row.event }, text), { title: "Open the timeline here" }) : text;
}

/** @param {Row} alert */
export function exceptionLink(alert) {
  return Boolean(alert.uuid) && !alert.rule.startsWith("manual-") && link(address("exception", { uuid: alert.uuid }), "Exception");
}

/** The output, less the time and priority before it and the workload after it. @param {Row} alert */
export function message(alert) {
  const end = alert.output.lastIndexOf(` container_id=${alert.container_id?.slice(0, 12)}`);
  return evidence(alert.output.slice(0, end < 0 ? undefined : end).replace(/^\S+ \S+ /, ""), "span");
}

/** @param {Row | string | null} labels */
export function labelBadges(labels) {
  const pairs = Object.entries((typeof labels === "string" ? JSON.parse(labels) : labels) ?? {});
  return pairs.map(([key, value]) => badge(`${key}=${value}`, "faint"));
}

/** @param {string} text */
const unbroken = (text) => element("span.unbroken", text);

/** @type {Column[]} */
export const alertColumns = [
  ["Time", (alert) => element("span.unbroken", momentLink(alert, time(alert.time_ns)))],
  ["Sandbox", sandboxLink],
  ["Call", callLink],
  ["Priority", (alert) => priorityBadge(alert.priority)],
  ["Rule", (alert) => [alert.rule, alert.count > 1 && ` ×${alert.count}`]],
  ["Response", outcomeBadge],
  ["What happened", (alert) => [message(alert), " ", exceptionLink(alert), " ", having(element("code.faint", alert.uuid.slice(0, 8)), { title: alert.uuid })]],
];

/** @type {Column[]} */
export const sandboxColumns = [
  ["Sandbox", sandboxLink],
  ["Started", (sandbox) => unbroken(time(sandbox.started_ns))],
  ["Ended", (sandbox) => (sandbox.running ? badge("running", "good") : unbroken(time(sandbox.ended_ns) || "not in this record"))],
  ["Points", (sandbox) => sandbox.received.toLocaleString("en")],
  ["Findings", (sandbox) => [
    sandbox.alerts > 0 && badge(`alerts: ${sandbox.alerts}`, "alarm"),
    sandbox.gaps > 0 && badge(`gaps: ${sandbox.gaps}`, "caution"),
    !sandbox.verified && badge("unverified", "faint"),
  ]],
  ["Policy", (sandbox) => sandbox.policy],
  ["Workload", (sandbox) => [sandbox.pod && `${sandbox.namespace}/${sandbox.pod} `, sandbox.image && `${sandbox.image} `, ...labelBadges(sandbox.labels)]],
];

/** What became of it, and why. @param {Row} call */
export function callOutcome(call) {
  const isUntouched = call.outcome === "released" || call.outcome === "running";
  const tone = isUntouched ? verdictTones[call.verdict] : call.audit || call.outcome === "redacted" ? "caution" : "alarm";
  return [badge(call.outcome, tone), call.exit_status !== null && badge(`exit ${call.exit_status}`, "faint")];
}

/** @type {Column[]} */
export const callColumns = [
  ["Started", (call) => unbroken(time(call.started_ns))],
  ["Sandbox", sandboxLink],
  ["Call", callLink],
  ["Outcome", callOutcome],
  ["Why", (call) => call.why && element("span", call.why)],
  ["Labels", (call) => labelBadges(call.labels)],
  ["Command", (call) => evidence(call.command)],
];

/** @type {Column[]} */
export const eventColumns = [
  ["Time", (event) => unbroken(time(event.time_ns, false))],
  ["Pid", (event) => event.pid],
  ["Program", (event) => evidence(event.exe)],
  ["Type", (event) => event.type],
  ["Detail", (event) => evidence(event.detail, event.result < 0 ? "code.faint" : "code")],
];

/** @type {Column[]} */
export const foundEventColumns = [
  ["Time", (event) => element("span.unbroken", momentLink(event, time(event.time_ns)))], ["Sandbox", sandboxLink], ...eventColumns.slice(1),
];

/** @type {Column[]} */
export const connectionColumns = [
  ["Time", (row) => unbroken(time(row.time_ns, false))],
  ["Kind", (row) => row.direction],
  ["Host", (row) => evidence(row.host)],
  ["Address", (row) => evidence(row.port === null ? row.address : `${row.address}:${row.port}`)],
  ["Times", (row) => row.count],
  ["Result", (row) => (row.bytes ? `about ${row.bytes.toLocaleString("en")} bytes` : row.result)],
  ["Program", (row) => evidence(row.exe)],
];

/** @type {Column[]} */
export const lookupColumns = [
  ["Time", (row) => unbroken(time(row.time_ns, false))],
  ["Name", (row) => evidence(row.name)],
  ["Type", (row) => row.type],
  ["Times", (row) => row.count],
  ["Resolver", (row) => [evidence(row.resolver), " ", !row.is_trusted && badge("untrusted", "caution")]],
  ["Answer", (row) => (row.answers ? evidence(row.answers) : row.rcode ?? "none came")],
];

/** @type {Column[]} */
export const fileColumns = [
  ["Use", (file) => [(file.writes || file.bytes_written) > 0 && badge("written", "caution"), (file.reads || file.bytes_read) > 0 && badge("read", "faint")]],
  ["Bytes", (file) => (file.bytes_read + file.bytes_written).toLocaleString("en")],
  ["Program", (file) => evidence(file.exe)],
  ["Path", (file) => evidence(file.path)],
];
