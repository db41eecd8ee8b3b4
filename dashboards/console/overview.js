import { address, api } from "./api.js";
import { alertColumns, sandboxColumns } from "./columns.js";
import { element } from "./dom.js";
import { badge, barChart, counted, link, section, table, toolbar } from "./widgets.js";

/** @type {import("./main.js").Page} */
export async function* overview({ range }) {
  const [summary, alerts] = await Promise.all([api("overview", { range }), api("alerts", { limit: 10 })]);
  const { chart, live } = summary;
  const stored = counted(summary.sandboxes, "stored sandboxes");
  yield [
    element("h1", "Overview"),
    element("p.faint",
      summary.daemon && element("span.present", badge(summary.problems.replaceAll("\n", "; ") || "healthy", summary.problems ? "alarm" : "good")),
      summary.is_being_written ? element("span.present", `${summary.live_sandboxes.toLocaleString("en")} of ${stored} ${summary.live_sandboxes === 1 ? "is" : "are"} running.`)
        : `This is a record of ${stored}, which no daemon is writing to. ${summary.unended_sandboxes} had not ended where it stops.`,
      " Charts: ", ["1h", "24h", "7d"].flatMap((choice) => [link(address("", { range: choice }), choice), " "])),
    element("div.columns", barChart("Events", "events", chart, chart.events), barChart("Alerts", "alarm", chart, chart.alerts),
      barChart("Gaps", "caution", chart, chart.gaps)),
    section("alerts", "Latest alerts", toolbar(link(address("alerts"), "All alerts"), link(address("alerts", { group: "cause" }), "By cause")),
      table(alertColumns, alerts.rows.reverse())),
    summary.is_being_written && section("live", "Live sandboxes",
      summary.live_sandboxes > live.length &&
        toolbar(`These are the newest ${live.length}.`, link(address("sandboxes", { outcome: "running" }), `All ${summary.live_sandboxes.toLocaleString("en")}`)),
      table(sandboxColumns, live)),
  ];
}
