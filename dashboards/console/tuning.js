// The pages for deciding what to enforce, and what to spare.
import { address, api } from "./api.js";
import { exceptionLink, message, outcomeInWords } from "./columns.js";
import { element } from "./dom.js";
import { periodInputs, tenantPickers } from "./lists.js";
import { time } from "./time.js";
import { button, counted, downloads, form, link, picker, problem, section, table, toolbar } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */

/** @param {Row} parameters */
async function heldBack(parameters) {
  const { rows } = await api("audit", parameters);
  const alertsOf = (/** @type {Row} */ group) => address("alerts", { ...parameters, rule: group.rule, policy: group.policy ?? "(none)", outcome: `${group.action}:held-back`,
    by: "", label: group.label ? `${parameters.by.slice("label:".length)}=${group.label}` : parameters.label });
  const total = rows.reduce((/** @type {number} */ sum, /** @type {Row} */ group) => sum + (group.alerts ?? 0), 0);
  return section("rows", `${counted(total, "actions")} ${total === 1 ? "was" : "were"} held back`, toolbar(downloads("audit", parameters)), table([
    ["Rule", (group) => group.alerts ? link(alertsOf(group), group.rule) : group.rule],
    ["Policy", (group) => group.policy ?? element("span.faint", "the host's")],
    ["Label", (group) => group.label],
    ["If enforced", (group) => outcomeInWords(group.action, "audit").split(";")[0]],
    ["Sandboxes", (group) => group.sandboxes.toLocaleString("en")],
    ["Calls", (group) => group.calls.toLocaleString("en")],
    ["Latest", (group) => [element("span.faint", `${time(group.last_ns)} `), message(group), " ", exceptionLink(group)]],
  ], rows.map((/** @type {Row} */ group) => ({ ...group, key: alertsOf(group) }))));
}

/** @param {Row} choices @returns {[string, string][]} */
function groupings(choices) {
  const keys = new Set(choices.label.map((/** @type {string} */ label) => label.split("=")[0]));
  return [["policy", "By policy"], ...[...keys].map((key) => /** @type {[string, string]} */ ([`label:${key}`, `By the label ${key}`]))];
}

/** @type {import("./main.js").Page} */
export async function* audit(parameters) {
  const [choices, result] = await Promise.all([api("choices"), heldBack(parameters).catch(problem)]);
  yield [
    element("h1", "Audit"),
    element("p.faint", "In audit mode an action is recorded and not taken. Once each row here is either an offender or has an exception, ",
      "enforce: remove ", element("code", "audit"), " from the config, policy or rule."),
    form(periodInputs(parameters), tenantPickers(parameters, choices), picker("by", "By rule", parameters, groupings(choices))),
    result,
  ];
}

/** @type {import("./main.js").Page} */
export async function* exception({ uuid }) {
  const { yaml } = await api("exception", { uuid });
  yield [
    element("h1", "Exception"),
    element("p.faint", "The narrowest one that would have spared this alert. Add it to a rule file of your own, and reload."),
    section("yaml", "YAML", element("pre", document.createTextNode(yaml)), toolbar(button("copy", "Copy"))),
  ];
}
