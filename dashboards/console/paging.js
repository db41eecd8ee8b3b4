// What every long list has: progress while it is searched, a count, and a way to each end.
import { address, count, search } from "./api.js";
import { element, having } from "./dom.js";
import { button, counted, link } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */

export const PAGE_SIZE = 200;

/**
 * Yields the page as it fills, and then as its "total" is counted.
 * @param {string} route @param {Row} parameters @param {AbortSignal} cancelled
 * @returns {AsyncGenerator<Row>}
 */
export async function* countedSearch(route, parameters, cancelled) {
  /** @type {Row} */
  let page = {};
  for await (page of search(route, { ...parameters, limit: Number(parameters.limit) || PAGE_SIZE }, cancelled)) yield page;
  if (!page.older && !page.newer) {
    page = { ...page, total: page.rows.length };
  } else if (!cancelled.aborted) {
    for await (const tally of count(route, parameters, cancelled)) yield page = { ...page, ...tally };
  }
  yield { ...page, isStopped: cancelled.aborted };
}

/** @param {Row} page @param {string} things */
export function amount({ rows, total, progress }, things) {
  const isExact = total !== undefined && progress === undefined;
  return isExact ? counted(total, things) : `At least ${counted(Math.max(total ?? 0, rows.length), things)}`;
}

/** @param {Row} page */
export function searchState({ progress, isStopped, notice }) {
  const percent = `${Math.floor(100 * progress)}%`;
  return element("div",
    notice && element("p.caution", `Mind that ${notice}.`),
    progress !== undefined && isStopped && element("p.caution", `The search was cancelled at ${percent}.`),
    progress !== undefined && !isStopped &&
      element("p.toolbar", having(element("progress"), { value: progress }), `Searched ${percent}`, button("cancel", "Cancel")));
}

/**
 * @param {string} name Of the view. @param {Row} parameters @param {Row} page
 * @param {[back: string, on: string, last: string]} words
 */
export function pageLinks(name, parameters, { older, newer }, [back, on, last]) {
  const to = (/** @type {Row} */ cursor) => address(name, { ...parameters, before: "", after: "", through: "", at: "", ...cursor });
  return [older && link(to({ before: older }), back), newer && link(to({ after: newer }), on), newer && link(to({}), last)];
}
