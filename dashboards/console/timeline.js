// A sandbox's events in order, from any moment, both ways.
import { address, api } from "./api.js";
import { callLink, eventColumns } from "./columns.js";
import { element, having } from "./dom.js";
import { PAGE_SIZE, amount, countedSearch, pageLinks, searchState } from "./paging.js";
import { downloads, form, input, link, problem, scrolling, section, tableOf, tableRow, toolbar } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */

/** @param {Row} request @param {number} event */
async function around(request, event) {
  const limit = PAGE_SIZE / 2;
  const [earlier, later, all] = await Promise.all([
    api("events", { ...request, before: event + 1, limit }), api("events", { ...request, after: event, limit }), api("events", { ...request, count: 1 })]);
  const rows = [...earlier.rows, ...later.rows].map((row) => ({ ...row, is_current: row.event === event }));
  return { rows, older: earlier.older, newer: later.newer, total: all.count };
}

/** Each call's events come together, where the first of them was. Those in no call keep their places. @param {Row[]} rows */
function linesByCall(rows) {
  /** @type {Map<string | number, Row[]>} */
  const groups = new Map();
  let stretch = 0;
  for (const row of rows) {
    const key = row.call ?? stretch;
    if (row.call) stretch++;
    groups.set(key, [...groups.get(key) ?? [], row]);
  }
  return [...groups.values()].flatMap((events) => {
    const title = having(element("th", events[0].call ? ["Call ", callLink(events[0])] : "In no call"), { colspan: eventColumns.length });
    return [having(element("tr.group", title), { "data-key": `call ${events[0].event}` }), ...events.map((event) => tableRow(eventColumns, event))];
  });
}

/** @param {Row} parameters @param {...import("./dom.js").Child} children */
function frame(parameters, ...children) {
  return section("timeline", "Timeline", form(input("where", "Condition, such as evt.type = execve", parameters)), children);
}

/** @param {Row} parameters @param {Row} request @param {Row} page */
function view(parameters, request, page) {
  const hasCalls = !parameters.call && page.rows.some((/** @type {Row} */ row) => row.call);
  const isGrouped = hasCalls && parameters.group !== "none";
  const here = { ...parameters, show: "timeline" };
  return frame(parameters, searchState(page),
    toolbar(element("span.faint", amount(page, "events")), pageLinks("sandbox", here, page, ["Earlier", "Later", "Latest"]),
      hasCalls && link(address("sandbox", { ...here, group: isGrouped && "none" }), isGrouped ? "In order of time" : "Group by call"), downloads("events", request)),
    scrolling(tableOf(eventColumns, isGrouped ? linesByCall(page.rows) : page.rows.map((/** @type {Row} */ row) => tableRow(eventColumns, row)))));
}

const MOST_ROWS = 1000;
/** Where the timeline on show begins. A refresh adds rows below, and takes none from above. */
let shown = { address: "", first: 0, older: "" };

/** @param {Row} parameters @param {AbortSignal} cancelled @param {boolean} isRefresh */
export async function* timeline(parameters, cancelled, isRefresh) {
  const { sandbox, call, where, before, after, through, at } = parameters;
  const request = { sandbox, call, where };
  try {
    if (at) {
      yield view(parameters, request, await around(request, Number(at)));
      return;
    }
    const isKept = isRefresh && shown.address === location.hash && shown.first > 0 && !before && !after;
    const bounds = isKept ? { after: String(shown.first - 1), through, limit: MOST_ROWS } : { before, after, through };
    for await (const page of countedSearch("events", { ...request, ...bounds }, cancelled)) {
      if (!isKept) shown = { address: location.hash, first: page.rows[0]?.event ?? 0, older: page.older };
      yield view(parameters, request, { ...page, older: shown.older });
    }
  } catch (error) {
    yield frame(parameters, problem(error));
  }
}
