import { address, api } from "./api.js";
import { sandboxLink } from "./columns.js";
import { element, evidence, having } from "./dom.js";
import { time } from "./time.js";
import { counted, downloads, form, input, link, problem, section, table, toolbar } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */

const PAGE_SIZE = 1000;
const YEAR_2001 = 1e18;

/** @param {string} name @returns {import("./widgets.js").Column} */
function resultColumn(name) {
  return [name, ({ values }) => {
    const value = values[name];
    if (name === "sandbox" && Number.isInteger(value)) return sandboxLink({ sandbox: value });
    if (name.endsWith("_ns") && value > YEAR_2001 && value < 9 * YEAR_2001) {
      return having(element("span.unbroken", time(value), element("code.spelled", value)), { title: value });
    }
    return evidence(value);
  }];
}

/** The label of each value that the query takes, in order. @param {string} query @param {Row[]} saved */
function parameterLabels(query, saved) {
  const known = saved.find((each) => each.name === query.trim());
  if (known) return known.parameter.split(" ").filter(Boolean);
  /** @type {string[]} */
  const labels = [];
  for (const [mark] of query.replace(/'[^']*'|"[^"]*"|--.*/g, "").matchAll(/\?\d{0,2}|[:@$]\w+/g)) {
    if (/^\?\d/.test(mark)) labels[Number(mark.slice(1)) - 1] = mark;
    else if (mark === "?" || !labels.includes(mark)) labels.push(mark);
  }
  return Array.from(labels, (label, i) => `Value ${i + 1}, for ${label ?? "nothing"}`);
}

/** @param {Row} request @param {Row} parameters */
async function result(request, parameters) {
  const offset = Number(parameters.offset) || 0;
  const { columns, rows, truncated } = await api("sql", { ...request, offset, exact: 1 });
  const title = offset || truncated ? `Rows ${offset + 1} to ${offset + rows.length}${truncated ? ", of more" : ""}` : counted(rows.length, "rows");
  return section("rows", title,
    toolbar(offset > 0 && link(address("sql", { ...request, offset: Math.max(offset - PAGE_SIZE, 0) }), "Previous"),
      truncated && link(address("sql", { ...request, offset: offset + rows.length }), "Next"), downloads("sql", request)),
    table(columns.map(resultColumn), rows.map((/** @type {Row} */ values, /** @type {number} */ key) => ({ key, values }))));
}

/** @type {import("./main.js").Page} */
export async function* sql(parameters) {
  const saved = (await api("queries")).rows;
  const labels = parameterLabels(parameters.query ?? "", saved);
  const names = labels.map((/** @type {string} */ label, /** @type {number} */ i) => `parameter${i ? i + 1 : ""}`);
  const request = Object.fromEntries(["query", ...names].map((name) => [name, parameters[name]]));
  const isComplete = Object.values(request).every(Boolean);
  yield [
    element("h1", "SQL"),
    form(input("query", "A SELECT, or a saved query's name", parameters),
      names.map((/** @type {string} */ name, /** @type {number} */ i) => input(name, labels[i], parameters))),
    isComplete ? await result(request, parameters).catch(problem) : parameters.query && element("p.caution", "Give a value for each of its parameters."),
    section("saved", "Saved queries", table([
      ["Name", (query) => link(address("sql", { query: query.name }), query.name)],
      ["Parameters", (query) => query.parameter],
      ["Answers", (query) => query.description],
    ], saved)),
  ];
}
