// Copies of a crowded row with few items for each pixel. Drawing one reads a little memory in order,
// where searching the row itself would miss the cache in every column.
import { coverageOf, setCoverage } from "./coverage.js";
import { firstFrom, pickItems } from "./data.js";

/** @typedef {import("./data.js").Row} Row */

/** Items for each grain from which a copy pays. All copies of a row then add at most half to it. */
const CROWDED = 4;
/** @type {WeakMap<Row, Map<number, Row>>} */
const thinRows = new WeakMap();

/**
 * The row with only the first item that ends in each grain of time, which is less than a pixel.
 * So every item that is wider than that stays, and so does one that stands alone.
 * @param {Row} row
 * @param {number} scale in pixels for each nanosecond
 */
export function thinned(row, scale) {
  const { end } = row, grain = 2 ** Math.floor(Math.log2(1 / scale));
  if (!(end.length > CROWDED * (2 + (end[end.length - 1] - end[0]) / grain))) return row;
  const copies = thinRows.get(row) ?? new Map();
  /** @type {Row | undefined} */
  let copy = copies.get(grain);
  if (copy) return copy;
  /** @type {number[]} */
  const indices = [];
  for (let i = 0; i < end.length; i = firstFrom(end, (Math.floor(end[i] / grain) + 1) * grain, i + 1)) indices.push(i);
  copy = pickItems(row, indices);
  // Each item fills as much time as it did together with those that are left out after it.
  const { busy, waiting } = coverageOf(row), bounds = [...indices, end.length];
  const pick = (/** @type {Float64Array} */ sums) => Float64Array.from(bounds, (index) => sums[index]);
  setCoverage(copy, { busy: pick(busy), waiting: waiting && pick(waiting) });
  thinRows.set(row, copies.set(grain, copy));
  return copy;
}
