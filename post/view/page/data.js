// Reads what post/view/write.c put into the page. Times are nanoseconds since tracing started.
import { byId } from "./dom.js";

/** In the order of enum row_kind in post/view/view.h. */
export const Kind = { NEST: 0, ASYNC: 1, STATE: 2, CPU: 3, EVENT: 4, COUNTER: 5, SAMPLE: 6, LOSS: 7 };
/** An item's flags. The bits of ENDING hold an enum ending. */
export const Flag = { ENDING: 7, START_UNSEEN: 8, SUMMARY: 16 };
/** In the order of enum page_state. */
export const STATES = /** @type {const} */ (["unknown", "running", "waiting", "blocked", "interrupted"]);

/**
 * Items in time order that do not overlap. post/view/view.h says what `key` and `value` hold.
 * @typedef {object} Row
 * @property {number} kind
 * @property {number} owner
 * @property {number} depth
 * @property {Float64Array} start
 * @property {Float64Array} end
 * @property {Uint32Array} key
 * @property {Uint8Array} flags
 * @property {Float64Array} value
 */
/** @typedef {{row: Row, index: number}} Item */

/**
 * @type {{from: number, to: number, hooks: number, intervals: number, stride: number, file: number,
 *   command: number, host: number, options: number[], notes: number[], texts: string[],
 *   tables: Record<string, [number, number]>, rows: [number, number, number, number, number][]}}
 */
export const trace = JSON.parse(byId("trace").textContent ?? "");
export const texts = trace.texts;
const digits = byId("numbers").textContent ?? "";
let position = 0;

/** The inverse of series_add(). */
function nextNumber() {
  for (let value = 0, scale = 1; ; scale *= 32) {
    const digit = digits.charCodeAt(position++) - 63;
    value += (digit & 31) * scale;
    if (!(digit & 32)) return value;
  }
}

/**
 * @template {string} Field
 * @param {string} name
 * @param {Field[]} fields
 */
export function readColumns(name, fields) {
  const [offset, count] = trace.tables[name];
  const columns = fields.map(() => new Float64Array(count));
  position = offset;
  for (let i = 0; i < count; i++) for (const column of columns) column[i] = nextNumber();
  return /** @type {Record<Field, Float64Array>} */ (Object.fromEntries(fields.map((field, i) => [field, columns[i]])));
}

/**
 * @template {string} Field
 * @param {string} name
 * @param {Field[]} fields
 */
function readRecords(name, fields) {
  const [offset, count] = trace.tables[name];
  position = offset;
  return Array.from({ length: count }, () =>
    /** @type {Record<Field, number>} */ (Object.fromEntries(fields.map((field) => [field, nextNumber()]))));
}

/**
 * @param {{kind: number, owner: number, depth: number}} identity
 * @param {number} count
 * @returns {Row}
 */
export function emptyRow({ kind, owner, depth }, count) {
  return {
    kind, owner, depth,
    start: new Float64Array(count), end: new Float64Array(count), key: new Uint32Array(count),
    flags: new Uint8Array(count), value: new Float64Array(count),
  };
}

/**
 * @param {Row} row
 * @param {number[]} indices
 */
export function pickItems(row, indices) {
  const picked = emptyRow(row, indices.length);
  for (let i = 0; i < indices.length; i++) {
    const index = indices[i];
    picked.start[i] = row.start[index];
    picked.end[i] = row.end[index];
    picked.key[i] = row.key[index];
    picked.flags[i] = row.flags[index];
    picked.value[i] = row.value[index];
  }
  return picked;
}

export const rows = trace.rows.map(([kind, owner, depth, offset, count]) => {
  const row = emptyRow({ kind, owner, depth }, count);
  position = offset;
  for (let i = 0, time = 0; i < count; i++) {
    row.start[i] = time += nextNumber();
    row.end[i] = time += nextNumber();
    row.key[i] = nextNumber();
    row.flags[i] = nextNumber();
    row.value[i] = nextNumber();
    if (kind === Kind.COUNTER && row.flags[i]) row.value[i] *= -1;
  }
  return row;
}).sort((a, b) => a.depth - b.depth);

export const intervalRows = rows.filter((row) => row.kind === Kind.NEST || row.kind === Kind.ASYNC);
export const threads = readRecords("threads", ["pid", "tid", "name"]);
export const names = readRecords("names",
  ["text", "kind", "open", "timed", "count", "total", "self", "min", "p50", "p99", "max"]);
export const origins = readRecords("origins", ["name", "source"]);
export const slowest = readRecords("slowest", ["name", "tid", "start", "duration", "verdict", "explanation"]);
export const frames = readColumns("frames", ["parent", "name"]);
export const flows = readColumns("flows", ["from", "fromThread", "fromDepth", "to", "toThread", "toDepth"]);

/** @param {number} origin */
export const originText = (origin) => texts[names[origins[origin].name].text];

const labelColumns = readColumns("labels", ["origin", "start", "row", "text"]);
/** @type {Map<string, number> | undefined} */
let labels;

/**
 * An interval's ID, label and task, each after a blank; or nothing.
 * @param {Item} item
 */
export function labelOf({ row, index }) {
  if (!holdsIntervals(row)) return "";
  labels ??= new Map(Array.from(labelColumns.text, (text, i) =>
    [`${labelColumns.origin[i]} ${labelColumns.start[i]} ${labelColumns.row[i]}`, text]));
  return texts[labels.get(`${row.key[index]} ${row.start[index]} ${row.kind === Kind.NEST ? row.owner : row.depth}`) ?? 0];
}

/**
 * Whether the rows are those of tasks, which TASK_TID in post/view/view.h numbers as threads.
 * @param {number} thread
 */
export const holdsTasks = (thread) => threads[thread].tid >= 0x40000000;

/** @param {number} thread */
export const threadText = (thread) =>
  (holdsTasks(thread) ? `tasks of ${threads[thread].pid}` : `${texts[threads[thread].name] || "thread"} ${threads[thread].tid}`);

/** @param {Row} row */
export const holdsIntervals = (row) => row.kind === Kind.NEST || row.kind === Kind.ASYNC;

/**
 * The first index from `low` on whose time is at least `time`. It gallops from `guess` items on,
 * since the next item to draw is about as far as the last one was.
 * @param {Float64Array} times
 * @param {number} time
 */
export function firstFrom(times, time, low = 0, guess = 0) {
  let high = low + guess;
  for (let step = guess + 1; high < times.length && times[high] < time; step *= 4) {
    low = high + 1;
    high += step;
  }
  high = Math.min(high, times.length);
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {typeof slowest[0]} slow
 * @param {Item} item
 */
export const isSlow = (slow, { row, index }) =>
  row.start[index] === slow.start && origins[row.key[index]].name === slow.name
  && (row.kind === Kind.ASYNC || threads[row.owner].tid === slow.tid);

/**
 * @param {typeof slowest[0]} slow
 * @returns {Item | undefined}
 */
export function slowItem(slow) {
  for (const row of intervalRows) {
    for (let index = firstFrom(row.start, slow.start); row.start[index] === slow.start; index++) {
      if (isSlow(slow, { row, index })) return { row, index };
    }
  }
  return undefined;
}
