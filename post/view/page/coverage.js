// How much time a row's items fill, as running sums, so that any stretch of them takes one subtraction.
import { Extra, Flag, Kind, STATES } from "./data.js";

/** @typedef {import("./data.js").Row} Row */
/**
 * The sums before each item. For a thread's states, `busy` is the time on a CPU.
 * @typedef {{busy: Float64Array, waiting?: Float64Array}} Coverage
 */

/** @type {WeakMap<Row, Coverage>} */
const coverages = new WeakMap();

/**
 * @param {Row} row
 * @param {number} index
 * @param {number} which of Extra
 */
export const extraOf = (row, index, which) => row.extra?.[index * Extra.COUNT + which] ?? 0;

/**
 * An item's time in each of STATES, from its extra numbers.
 * @param {Row} row
 * @param {number} index
 */
export function storedSplit(row, index) {
  const [unknown, ...others] = [Extra.UNKNOWN, Extra.WAITING, Extra.BLOCKED, Extra.INTERRUPTED].map((which) => extraOf(row, index, which));
  const gaps = row.kind === Kind.STATE ? extraOf(row, index, Extra.UNCOUNTED) : 0;
  return [unknown + gaps, others.reduce((rest, time) => rest - time, row.end[index] - row.start[index] - unknown - gaps), ...others];
}

/** @param {Row} row */
function sumUp(row) {
  const count = row.key.length, busy = new Float64Array(count + 1);
  const waiting = row.kind === Kind.STATE ? new Float64Array(count + 1) : undefined;
  for (let i = 0; i < count; i++) {
    const time = row.end[i] - row.start[i], isSummary = row.flags[i] & Flag.SUMMARY;
    if (!waiting) {
      busy[i + 1] = busy[i] + time - (isSummary ? extraOf(row, i, Extra.UNCOUNTED) : 0);
    } else if (isSummary) {
      const [, running, waited, , interrupted] = storedSplit(row, i);
      busy[i + 1] = busy[i] + running + interrupted;
      waiting[i + 1] = waiting[i] + waited;
    } else {
      const state = STATES[row.key[i]];
      busy[i + 1] = busy[i] + (state === "running" || state === "interrupted" ? time : 0);
      waiting[i + 1] = waiting[i] + (state === "waiting" ? time : 0);
    }
  }
  return { busy, waiting };
}

/**
 * @param {Row} row
 * @param {Coverage} coverage
 */
export function setCoverage(row, coverage) {
  coverages.set(row, coverage);
  return coverage;
}

/** @param {Row} row */
export const coverageOf = (row) => coverages.get(row) ?? setCoverage(row, sumUp(row));
