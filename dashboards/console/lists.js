// The pages that are one list each.
import { address, api } from "./api.js";
import {
  alertColumns, callColumns, callOutcomes, exceptionLink, foundEventColumns, message, outcomeBadge, outcomeInWords, priorities, priorityBadge, sandboxColumns,
} from "./columns.js";
import { element, evidence } from "./dom.js";
import { amount, countedSearch, pageLinks, searchState } from "./paging.js";
import { time, withZone, zoneName } from "./time.js";
import { counted, downloads, form, input, link, picker, problem, section, table, toolbar } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */
/** @typedef {import("./main.js").Page} Page */

/** @param {string[]} values @returns {[string, string][]} */
const plain = (values) => values.map((value) => [value, value]);

/** @param {Row} parameters */
export function periodInputs(parameters) {
  return [input("since", `Since: 1h, 09:30 (${zoneName()})`, parameters), input("until", `Until (${zoneName()})`, parameters)];
}

/** @param {Row} parameters @param {Row} choices */
export function tenantPickers(parameters, choices) {
  return [picker("policy", "Any policy", parameters, plain(choices.policy)), picker("label", "Any label", parameters, plain(choices.label))];
}

/** @param {Row} parameters @param {Row} choices */
function alertPickers(parameters, choices) {
  const outcomes = choices.outcome.map((/** @type {string} */ pair) => [pair, outcomeInWords(pair.split(":")[0], pair.split(":")[1])]);
  return [
    picker("rule", "Any rule", parameters, plain(choices.rule)), picker("priority", "Any priority", parameters, plain(priorities)),
    ...tenantPickers(parameters, choices), picker("outcome", "Any outcome", parameters, outcomes),
    parameters.program && input("program", "Program", parameters),
  ];
}

/** @param {Row} parameters */
async function causes(parameters) {
  const { rows } = await api("causes", parameters);
  const alertsOf = (/** @type {Row} */ cause) => address("alerts", {
    ...parameters, group: "", rule: cause.rule, program: cause.program, outcome: `${cause.action}:${cause.action_status}`,
  });
  const groups = rows[0]?.groups ?? 0;
  return section("causes", `${counted(groups, "causes")}, commonest first`,
    toolbar(link(address("alerts", { ...parameters, group: "" }), "Show each alert"), downloads("causes", parameters)),
    table([
      ["Alerts", (cause) => link(alertsOf(cause), cause.alerts.toLocaleString("en"))],
      ["Sandboxes", (cause) => cause.sandboxes.toLocaleString("en")],
      ["Priority", (cause) => priorityBadge(cause.priority)],
      ["Rule", (cause) => cause.rule],
      ["Program", (cause) => evidence(cause.program)],
      ["Response", outcomeBadge],
      ["Latest", (cause) => [element("span.faint", `${time(cause.last_ns)} `), message(cause), " ", exceptionLink(cause)]],
    ], rows.map((/** @type {Row} */ cause) => ({ ...cause, key: alertsOf(cause) }))),
    groups > rows.length && element("p.faint", `The rarest ${groups - rows.length} are left out; pick a rule to see them.`));
}

/**
 * @param {object} list
 * @param {string} list.name @param {string} list.route @param {string} list.title @param {string} list.example Of a condition.
 * @param {import("./widgets.js").Column[]} list.columns
 * @param {(parameters: Row, choices: Row) => import("./dom.js").Child[]} [list.pickers]
 * @returns {Page}
 */
function listPage({ name, route, title, example, columns, pickers }) {
  return async function* (parameters, cancelled) {
    const chosen = pickers ? pickers(parameters, await api("choices")) : [];
    const top = () => [element("h1", title), form(
      input("where", `Condition, such as ${example}`, parameters), input("sandbox", "Sandbox or pod", parameters), input("call", "Call", parameters),
      periodInputs(parameters), chosen.map((field) => field instanceof Node && field.cloneNode(true)))];
    const canGroup = route === "alerts" && !parameters.where;
    try {
      if (canGroup && parameters.group) {
        yield [...top(), await causes(parameters)];
        return;
      }
      for await (const page of countedSearch(route, parameters, cancelled)) {
        const links = () => pageLinks(name, parameters, page, ["Older", "Newer", "Newest"]);
        yield [...top(), section("rows", `${amount(page, route)}, newest first`, searchState(page),
          toolbar(links(), canGroup && link(address(name, { ...parameters, before: "", after: "", group: "cause" }), "Group repeats"), downloads(route, parameters),
            parameters.since && !parameters.until && link(address(name, { ...parameters, until: withZone(time(Date.now() * 1e6)) }), "Link to just these")),
          table(columns, [...page.rows].reverse()), toolbar(links()))];
      }
    } catch (error) {
      yield [...top(), problem(error)];
    }
  };
}

export const alerts = listPage({
  name: "alerts", route: "alerts", title: "Alerts", example: "proc.name = curl", columns: alertColumns, pickers: alertPickers,
});

export const sandboxes = listPage({
  name: "sandboxes", route: "sandboxes", title: "Sandboxes", example: "proc.name = curl", columns: sandboxColumns,
  pickers: (parameters, choices) => [...tenantPickers(parameters, choices), picker("outcome", "In any state", parameters,
    [["running", "not ended"], ["ended", "ended"], ["alerts", "with alerts"], ["gaps", "with gaps"]])],
});

export const calls = listPage({
  name: "calls", route: "calls", title: "Calls", example: "proc.name = pip", columns: callColumns,
  pickers: (parameters, choices) => [...tenantPickers(parameters, choices), picker("outcome", "Any outcome", parameters, callOutcomes),
    picker("rule", "Any rule", parameters, plain(choices.rule))],
});

export const search = listPage({
  name: "search", route: "events", title: "Search events", example: "file.read = /etc/shadow", columns: foundEventColumns,
});
