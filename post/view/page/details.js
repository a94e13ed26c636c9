// The pane beside the tabs: the chosen interval and its explanation, a measurement, or what was slowest.
import { Flag, Kind, STATES, firstFrom, holdsIntervals, holdsTasks, isSlow, origins, names, rows, slowItem, slowest, texts, threadText, threads, trace } from "./data.js";
import { byId, element, swatch } from "./dom.js";
import { STATE_WORDS, duration, grouped, itemDuration, itemName, itemRemarks, percent, seconds } from "./format.js";
import { goTo } from "./search.js";
import { follow, state } from "./state.js";
import { colorOf, colors, itemColor } from "./theme.js";

/** @typedef {import("./data.js").Item} Item */

const MOST_LISTED = 30;
const OUTLIER = 5;

/** @param {(string | undefined)[][]} pairs those without a value are left out */
const factList = (pairs) =>
  element("dl", ...pairs.flatMap(([term = "", value]) => (value ? [element("dt", term), element("dd", value)] : [])));

/** @param {string} word */
const shellWord = (word) => (/^[\w./:+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {Item} item */
function stateSplit({ row, index }) {
  const states = rows.find((one) => one.kind === Kind.STATE && one.owner === row.owner);
  if (!states) return [element("p.faint", "Record with -e sched to see when it ran, waited for a CPU or was blocked.")];
  const from = row.start[index], to = row.end[index], times = STATES.map(() => 0);
  for (let i = firstFrom(states.end, from); states.start[i] < to; i++) {
    if (!(states.flags[i] & Flag.SUMMARY)) times[states.key[i]] += Math.min(to, states.end[i]) - Math.max(from, states.start[i]);
  }
  times[0] += to - from - times.reduce((sum, time) => sum + time);
  const bar = element("div.split"), parts = element("div.parts");
  for (const key of [1, 2, 3, 4, 0].filter((one) => times[one])) {
    Object.assign(bar.appendChild(element("span")).style, { flex: `${times[key]} 0 2px`, background: colors[STATES[key]] });
    parts.append(element("span", swatch(colors[STATES[key]]), `${STATE_WORDS[key]} ${duration(times[key])} `,
      element("span.faint", percent(times[key], to - from))));
  }
  return [bar, parts];
}

/** @param {Item} item */
function explainCommand({ row, index }) {
  // Wildcards, commas and what had to be escaped cannot be typed into --name as they stand.
  const pattern = itemName({ row, index }).replace(/\\(x..|u....|.)|[,*?[]/g, "*");
  const thread = row.kind === Kind.NEST && !holdsTasks(row.owner) ? ` --tid ${threads[row.owner].tid}` : "";
  return `swtrace explain --name ${shellWord(pattern)}${thread} --from ${row.start[index]}ns --to ${row.end[index]}ns `
    + [...trace.options, trace.file].map((word) => shellWord(texts[word])).join(" ");
}

/** @param {Item} item */
function describeItem(item) {
  const { row, index } = item, start = row.start[index], time = row.end[index] - start;
  const isInterval = holdsIntervals(row) && !(row.flags[index] & Flag.SUMMARY), isWhole = isInterval && !row.flags[index];
  const origin = isInterval || row.kind === Kind.EVENT || row.kind === Kind.COUNTER ? origins[row.key[index]] : undefined;
  const slow = isWhole ? slowest.find((one) => isSlow(one, item)) : undefined;
  const median = isWhole && origin && names[origin.name].count > 1 ? names[origin.name].p50 : 0;
  const onThread = [Kind.NEST, Kind.STATE, Kind.EVENT, Kind.SAMPLE].includes(row.kind);
  return [
    element("div.top", element("h2", swatch(itemColor(row, index)), itemName(item)), element("b", itemDuration(item))),
    ...itemRemarks(item).map((remark) => element("p", remark)),
    ...slow?.verdict ? [element("p.verdict", texts[slow.verdict])] : [],
    ...isInterval && row.kind === Kind.NEST && !holdsTasks(row.owner) ? stateSplit(item) : [],
    ...slow?.explanation ? [element("pre", ...texts[slow.explanation].split("\n").map((line) => element("div", line)))] : [],
    factList([
      ["Thread", onThread ? threadText(row.owner) : ""],
      ["Start", `${seconds(start)} s`],
      ["Duration", time ? `${grouped(time)} ns` : ""],
      ["Self", isInterval && row.kind === Kind.NEST ? duration(row.value[index]) : ""],
      ["Median", median ? `${duration(median)}; this one took ${(time / median).toFixed(1)} times as long` : ""],
      ["Source", origin && texts[origin.source]],
    ]),
    ...isWhole && !slow?.explanation ? [element("h3", "To explain it"), element("pre", explainCommand(item))] : [],
  ];
}

/** @param {NonNullable<typeof state.range>} range */
function describeRange({ from, to, ends = [] }) {
  const end = (/** @type {number} */ time, name = "") => `${seconds(time)} s${name && `, ${name}`}`;
  return [
    element("div.top", element("h2", "Time between"), element("b", duration(to - from))),
    factList([["From", end(from, ends[0])], ["To", end(to, ends[1])], ["Exactly", `${grouped(to - from)} ns`]]),
  ];
}

/** The slowest interval of each name, and other outliers, by how far they exceed their median. */
function describeSlowest() {
  const excess = (/** @type {typeof slowest[0]} */ slow) => slow.duration - names[slow.name].p50;
  const outliers = slowest.filter((slow) => slow.duration === names[slow.name].max || slow.duration > OUTLIER * names[slow.name].p50)
    .sort((a, b) => excess(b) - excess(a) || b.duration - a.duration);
  // A child that takes most of a listed interval would tell the same story again.
  const listed = outliers.filter((slow) => !outliers.some((outer) => outer.tid === slow.tid && outer.start < slow.start
    && outer.start + outer.duration >= slow.start + slow.duration && outer.duration < 1.25 * slow.duration)).slice(0, MOST_LISTED);
  if (!listed.length) return [element("p.faint", "Click anything on the timeline, or an event in the log, to see it here.")];
  return [
    element("h2", "Slowest intervals"),
    element("p.faint", "Choose one, here or on the timeline, to see where its time went."),
    ...listed.map((slow) => {
      const name = names[slow.name];
      const button = element("button.slow", swatch(colorOf(slow.name)), element("span.name", texts[name.text]),
        element("b", duration(slow.duration)), element("span.faint", name.count > 1 ? `median ${duration(name.p50)}` : "the only one"));
      if (slow.verdict) button.append(element("span.why", texts[slow.verdict]));
      button.addEventListener("click", () => goTo(slowItem(slow)));
      return button;
    }),
  ];
}

function drawDetails() {
  const { chosen, range, cursor, cursorName } = state;
  const atCursor = cursor === undefined ? [] : [
    element("div.top", element("h2", cursorName || "Cursor"), element("b", `${seconds(cursor)} s`)),
    element("p.faint", "Shift-click another event to measure the time between them."),
  ];
  byId("details").replaceChildren(...chosen ? describeItem(chosen) : range ? describeRange(range) : cursor === undefined ? describeSlowest() : atCursor);
}

export function startDetails() {
  follow(["selection", "layout"], drawDetails);
  follow(["selection"], () => byId("details").scrollTo(0, 0));
}
