import { withZone } from "./time.js";

/** @typedef {import("./dom.js").Row} Row */

/** How long the server searches before it says how far it has got. */
const PATIENCE = "300ms";

/** @param {Row} parameters */
function queryString(parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return query && `?${query}`;
}

/** The address of one of the console's views. @param {string} page @param {Row} parameters */
export function address(page, parameters = {}) {
  return `#/${page}${queryString(parameters)}`;
}

/** @param {string} route @param {Row} parameters */
export function apiAddress(route, parameters) {
  return `api/${route}${queryString({ ...parameters, since: withZone(parameters.since), until: withZone(parameters.until) })}`;
}

/** @param {string} route @param {Row} parameters @returns {Promise<Row>} */
export async function api(route, parameters = {}) {
  const reply = await fetch(apiAddress(route, parameters), { signal: AbortSignal.timeout(15000) });
  if (reply.status === 401) location.reload();
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

/** A plain link would save an error, or half a file, without a word. @param {string} url */
export async function save(url) {
  const reply = await fetch(url);
  if (!reply.ok) throw new Error((await reply.json()).error);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await reply.blob());
  link.download = /filename="(.*)"/.exec(reply.headers.get("Content-Disposition") ?? "")?.[1] ?? "sandwatch";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/**
 * Yields the page so far, oldest first, after each of the short requests that it takes. It has "progress" until it is whole.
 * @param {string} route @param {Row} parameters @param {AbortSignal} cancelled
 * @returns {AsyncGenerator<Row>}
 */
export async function* search(route, parameters, cancelled) {
  const [cursor, onward] = parameters.after ? ["after", "newer"] : ["before", "older"];
  let page = await api(route, { ...parameters, patience: PATIENCE });
  yield page;
  while (page.progress !== undefined && !cancelled.aborted) {
    const more = await api(route, { ...parameters, patience: PATIENCE, [cursor]: page[onward], limit: parameters.limit - page.rows.length });
    const rows = parameters.after ? [...page.rows, ...more.rows] : [...more.rows, ...page.rows];
    yield page = { ...page, rows, [onward]: more[onward], progress: more.progress };
  }
}

/**
 * Yields the count so far, likewise.
 * @param {string} route @param {Row} parameters @param {AbortSignal} cancelled
 * @returns {AsyncGenerator<Row>}
 */
export async function* count(route, parameters, cancelled) {
  let total = 0;
  let before = "";
  do {
    const part = await api(route, { ...parameters, count: 1, patience: PATIENCE, after: "", before });
    total += part.count;
    before = part.older;
    yield { total, progress: part.progress };
  } while (before && !cancelled.aborted);
}
