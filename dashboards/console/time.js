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

/** @param {string} zone A name from the zone database. @param {Date} date @returns {number} Minutes ahead of UTC. */
function offsetIn(zone, date) {
  const shown = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }).format(date);
  const [, sign, hours, minutes] = /([+-])(\d\d):(\d\d)$/.exec(shown) ?? ["", "+", "0", "0"];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/**
 * Gives a day or a time of day its offset, since the server would take its own zone, and knows no zone's name.
 * @param {string | undefined} typed
 */
export function withZone(typed) {
  const text = typed?.trim() ?? "";
  const parts = /^(?:[a-z]{3,9} (?=\d{4}))?(\d{4}-\d\d-\d\d|today|yesterday|tomorrow)?[ T]*(\d?\d:\d\d(?::[\d.]+)?)?(?: +(\w+\/[\w/+-]+))?$/i.exec(text);
  if (!parts || !(parts[1] || parts[2])) return text;
  const [, day, clock, zone] = parts;
  const written = new Date(`${day}T${(clock ?? "00:00").replace(/^\d:/, "0$&")}${zone ? "Z" : ""}`);
  const near = Number.isNaN(written.getTime()) ? new Date() : written;
  const offset = zone ? offsetIn(zone, near === written ? new Date(near.getTime() - offsetIn(zone, near) * 60000) : near) : offsetAt(near);
  return `${[day, clock].filter(Boolean).join(" ")} ${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset) * 60000).toISOString().slice(11, 16)}`;
}

/** Whether it means the same tomorrow. @param {string | undefined} typed */
export function isFixed(typed) {
  return !typed || /\d{4}-\d\d-\d\d|^\s*@/.test(typed);
}
