// What the page opens on: why the tail is slow, as `swtrace explain --summary` has it, and the slowest intervals.
import { explained, names, summary, texts, trace } from "./data.js";
import { button, element, keyed, swatch } from "./dom.js";
import { counted, duration, percent } from "./format.js";
import { describeDurations } from "./histogram.js";
import { explainedItem } from "./items.js";
import { goTo } from "./search.js";
import { colorOf } from "./theme.js";

/** @typedef {import("./items.js").Explanation} Explanation */

const MOST_LISTED = 30;
const OUTLIER = 5;

/**
 * @param {Explanation} example
 * @param {string} key
 * @param {...Node} heading
 */
const exampleButton = (example, key, ...heading) => keyed(button(".slow", () => goTo(explainedItem(example)),
  ...heading, ...example.sentence ? [element("span.why", texts[example.sentence])] : []), key);

function describeTail() {
  const total = summary.reduce((sum, cause) => sum + cause.total, 0), count = summary.reduce((sum, cause) => sum + cause.count, 0);
  return [
    element("h2", `Why the slowest 1% of ${texts[names[trace.summaryName - 1].text]} are slow`),
    element("p.faint", `${counted(count, "interval")} above p99, by cause. Choose one to see its slowest.`),
    element("div.causes", ...summary.map((cause) => exampleButton(explained[cause.example], `cause ${cause.cause}`,
      element("b.share", percent(cause.total, total)), element("b.name", texts[cause.cause]),
      element("span.faint", `${counted(cause.count, "interval")}, ${duration(cause.total)}`)))),
  ];
}

/** The slowest interval of each name, and other outliers, by how far they exceed their median. */
function describeSlowest() {
  const excess = (/** @type {Explanation} */ slow) => slow.duration - (names[slow.name].timed > 1 ? names[slow.name].p50 : 0);
  const examples = new Set(summary.map(({ example }) => explained[example]));
  const outliers = explained.filter((slow) => slow.isSlowest && !examples.has(slow) && (slow.duration === names[slow.name].max || slow.duration > OUTLIER * names[slow.name].p50))
    .sort((a, b) => excess(b) - excess(a) || b.duration - a.duration);
  // A child that takes most of a listed interval would tell the same story again.
  const listed = outliers.filter((slow) => !outliers.some((outer) => outer.thread === slow.thread && outer.start < slow.start
    && outer.start + outer.duration >= slow.start + slow.duration && outer.duration < 1.25 * slow.duration)).slice(0, MOST_LISTED);
  if (!listed.length) {
    return [element("p.faint", "Click anything on the timeline, or an event in the log, to see it here."),
      ...trace.intervals ? [] : [element("p.faint", "There are no intervals to explain. swtrace view --loop makes them of an event loop's turns.")]];
  }
  return [
    element(summary.length ? "h3" : "h2", "Slowest intervals, by their excess over the median"),
    ...listed.map((slow, at) => exampleButton(slow, `slow ${at}`, swatch(colorOf(slow.name)), element("span.name", texts[names[slow.name].text]),
      element("b", duration(slow.duration)), element("span.faint", names[slow.name].count > 1 ? `median ${duration(names[slow.name].p50)}` : "the only one"))),
  ];
}

export const describeLead = () => [
  ...summary.length ? describeTail() : [],
  ...summary.length ? describeDurations(trace.summaryName - 1) : [],
  ...describeSlowest(),
  ...!summary.length && trace.summaryName ? describeDurations(trace.summaryName - 1) : [],
];
