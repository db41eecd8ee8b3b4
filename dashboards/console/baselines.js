// What has been learned of each image.
import { address, api } from "./api.js";
import { element, evidence } from "./dom.js";
import { time } from "./time.js";
import { badge, counted, downloads, link, section, table, toolbar } from "./widgets.js";

/** @typedef {import("./dom.js").Row} Row */

/** @type {[standing: string, title: string, meaning: string][]} */
const standings = [
  ["rare", "Rare", "The next sandbox to do one of these raises an anomaly, once the baseline is judging."],
  ["accepted", "Accepted", "An operator has said that these are normal."],
  ["common", "Common", "Enough sandboxes have done these."],
  ["varies", "Seen once", "New ones come all the time in this image, so they are not news."],
];

/** @param {number} part @param {number} whole */
const share = (part, whole) => `${part.toLocaleString("en")} of ${whole.toLocaleString("en")}`;

/** @param {Row[]} rows */
function list(rows) {
  return section("rows", counted(rows.length, "baselines"), toolbar(downloads("baselines", {})), table([
    ["State", (row) => badge(row.state, row.state === "judging" ? "good" : "faint")],
    ["Sandboxes", (row) => row.sandboxes.toLocaleString("en")],
    ["Calls", (row) => row.calls.toLocaleString("en")],
    ["Flagged", (row) => share(row.flagged, row.sandboxes)],
    ["Last used", (row) => time(row.used_ns)],
    ["Image and namespace", (row) => link(address("baselines", { name: row.baseline }), row.baseline)],
  ], rows.map((row) => ({ ...row, key: row.baseline }))));
}

/** @param {Row[]} rows */
function behaviours(rows) {
  return standings.map(([standing, title, meaning]) => {
    const own = rows.filter((row) => row.standing === standing).map((row) => ({ ...row, key: `${row.kind} ${row.name}` }));
    return own.length > 0 && section(standing, title, element("p.faint", meaning),
      table([["Sandboxes", (row) => share(row.sandboxes, row.out_of)], ["Kind", (row) => row.kind], ["Name", (row) => evidence(row.name)]], own));
  });
}

/** @type {import("./main.js").Page} */
export async function* baselines({ name }) {
  const { rows } = await api("baselines", { name });
  if (name) {
    yield [element("h1", `Baseline ${name}`), toolbar(link(address("baselines"), "All baselines"), downloads("baselines", { name })), ...behaviours(rows)];
    return;
  }
  yield [
    element("h1", "Baselines"),
    element("p.faint", "One is learned for each image in each namespace. It judges after 20 sandboxes, or 200 calls from 5."),
    list(rows),
  ];
}
