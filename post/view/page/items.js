// What the page knows of an item beyond its row: its label, its explanation, and the whole of it.
import { Flag, Kind, explained, firstFrom, hasOrigins, holdsIntervals, intervalRows, isOfThread, origins, paths, readColumns, rowAt, rows, texts } from "./data.js";

/** @typedef {import("./data.js").Item} Item */
/** @typedef {typeof explained[0]} Explanation */

/**
 * The item that starts then, in any of the rows, and passes the test.
 * @param {(import("./data.js").Row | undefined)[]} candidates
 * @param {number} start
 * @param {(item: Item) => boolean} passes
 * @returns {Item | undefined}
 */
export function itemAt(candidates, start, passes = () => true) {
  for (const row of candidates) {
    for (let index = row ? firstFrom(row.start, start) : 0; row && index < row.key.length && row.start[index] === start; index++) {
      if (passes({ row, index })) return { row, index };
    }
  }
  return undefined;
}

/** @param {Item} item */
export const nameOf = ({ row, index }) => (hasOrigins(row) ? origins[row.key[index]].name : -1);

/**
 * Whether it is one interval or event of its own, and not a summary or the first part of one.
 * @param {import("./data.js").Row} row
 * @param {number} index
 */
export const isSingle = (row, index) => !(row.flags[index] & (Flag.SUMMARY | Flag.OUTLASTS));

/** @type {Map<import("./data.js").Row, Map<number, Item>>} */
const wholes = new Map();

/**
 * An interval that outlasts an outer one is cut off there in the chart, and stands whole in a row below.
 * @param {Item} item
 */
export const wholeOf = (item) => wholes.get(item.row)?.get(item.index) ?? item;

/** @param {Item} item its ID, label and task, each after a blank; or nothing */
export const labelOf = ({ row, index }) => texts[row.label?.[index] ?? 0];

/** @type {Map<string, Explanation[]>} */
const explanations = new Map();

/**
 * @param {Explanation} explanation
 * @param {Item} item
 */
const isOf = (explanation, item) => nameOf(item) === explanation.name && isSingle(item.row, item.index)
  && (!isOfThread(item.row) || item.row.owner === explanation.thread);

/** @param {Item} item */
export function explanationOf(item) {
  if (!holdsIntervals(item.row) || item.row.flags[item.index]) return undefined;
  const fitting = explanations.get(`${nameOf(item)} ${item.row.start[item.index]}`)?.filter((one) => isOf(one, item) && one.sentence);
  return fitting?.find((one) => one.details) ?? fitting?.[0];
}

/** @param {Explanation} explanation */
export const explainedItem = (explanation) => itemAt(intervalRows, explanation.start, (item) => isOf(explanation, item));

/**
 * An interval's critical path, in order. While it waits, the path is with the root of that wait.
 * @param {Item | undefined} item
 * @returns {{thread: number, from: number, to: number}[]}
 */
export function criticalPath(item) {
  const { path = 0, pieces = 0 } = (item && explanationOf(item)) ?? {};
  const all = Array.from({ length: pieces }, (_, i) => path + i)
    .map((i) => ({ thread: paths.thread[i], from: paths.start[i], to: paths.start[i] + paths.duration[i], isRoot: paths.isRoot[i] }))
    .sort((a, b) => a.from - b.from);
  const roots = all.filter((piece) => piece.isRoot), shown = [...roots];
  for (const own of all.filter((piece) => !piece.isRoot)) {
    let { from } = own;
    for (const root of roots.filter((one) => one.to > own.from && one.from < own.to)) {
      if (root.from > from) shown.push({ ...own, from, to: root.from });
      from = Math.max(from, root.to);
    }
    if (own.to > from) shown.push({ ...own, from });
  }
  return shown.sort((a, b) => a.from - b.from);
}

export function linkItems() {
  const labels = readColumns("labels", ["kind", "owner", "depth", "start", "text"]);
  labels.text.forEach((text, i) => {
    const found = itemAt([rowAt(labels.kind[i], labels.owner[i], labels.depth[i])], labels.start[i]);
    if (found && isSingle(found.row, found.index)) (found.row.label ??= new Uint32Array(found.row.key.length))[found.index] = text;
  });
  for (const row of rows.filter((one) => one.kind === Kind.CROSSED)) {
    const nest = rows.filter((one) => one.kind === Kind.NEST && one.owner === row.owner);
    row.start.forEach((start, index) => {
      const part = isSingle(row, index) && itemAt(nest, start, (item) => item.row.key[item.index] === row.key[index] && isSingle(item.row, item.index));
      if (!part) return;
      part.row.flags[part.index] |= Flag.OUTLASTS;
      wholes.set(part.row, (wholes.get(part.row) ?? new Map()).set(part.index, { row, index }));
    });
  }
  for (const one of explained) {
    const key = `${one.name} ${one.start}`;
    explanations.set(key, [...explanations.get(key) ?? [], one]);
  }
}
