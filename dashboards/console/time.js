// One zone serves for all that is shown and typed: the browser's, or UTC.

const isUtc = () => localStorage.getItem("zone") === "UTC";

/** @param {Date} date @returns {number} Minutes ahead of UTC. */
const offsetAt = (date) => (isUtc() ? 0 : -date.getTimezoneOffset());

export function zoneName() {
  return isUtc() ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
}

export function switchZone() {
  localStorage.setItem("zone", isUtc() ? "local" : "UTC");
}

/** @param {number | string | null} nanoseconds */
export function time(nanoseconds, withDate = true) {
  if (!nanoseconds) return "";
  const date = new Date(Number(nanoseconds) / 1e6);
  const shifted = new Date(date.getTime() + offsetAt(date) * 60000).toISOString();
  return withDate ? shifted.slice(0, 19).replace("T", " ") : shifted.slice(11, 23);
}

/**
 * Adds the zone to a day or a time of day that has none, since the server would take its own.
 * @param {string | undefined} typed
 */
export function withZone(typed) {
  const text = typed?.trim() ?? "";
  const parts = /^(\d{4}-\d\d-\d\d|today|yesterday|tomorrow)?[ T]*(\d?\d:\d\d(?::[\d.]+)?)?$/i.exec(text);
  if (!text || !parts) return text;
  const dated = new Date(`${parts[1]}T${(parts[2] ?? "00:00").replace(/^\d:/, "0$&")}`);
  const offset = offsetAt(Number.isNaN(dated.getTime()) ? new Date() : dated);
  return `${text} ${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset) * 60000).toISOString().slice(11, 16)}`;
}
