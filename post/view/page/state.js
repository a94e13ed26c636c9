// The one window, cursor and selection that every view follows.
import { Kind, trace } from "./data.js";

/** @typedef {"view" | "selection" | "search" | "layout"} Change */

export const whole = { from: trace.from, to: Math.max(trace.to, trace.from + 1000) };
const NARROWEST = 20;

export const state = {
  from: whole.from,
  to: whole.to,
  flat: false,
  /** @type {number | undefined} */
  cursor: undefined,
  /** What the cursor stands on. */
  cursorName: "",
  /** @type {{from: number, to: number, thread?: number, ends?: string[]} | undefined} */
  range: undefined,
  /** @type {import("./data.js").Item | undefined} */
  chosen: undefined,
  /**
   * By origin, while there is a search.
   * @type {boolean[] | undefined}
   */
  matches: undefined,
};

/** @type {{changes: Change[], update: () => void}[]} */
const followers = [];
/** @type {Set<Change>} */
const pending = new Set();

/**
 * Has `update` called in the frame after any of the changes.
 * @param {Change[]} changes
 * @param {() => void} update
 */
export function follow(changes, update) {
  followers.push({ changes, update });
}

/** @param {Change} change */
export function announce(change) {
  if (!pending.size) {
    requestAnimationFrame(() => {
      const due = followers.filter(({ changes }) => changes.some((one) => pending.has(one)));
      pending.clear();
      for (const { update } of due) update();
    });
  }
  pending.add(change);
}

/**
 * @param {number} from
 * @param {number} to
 */
export function show(from, to) {
  const span = Math.min(Math.max(to - from, NARROWEST), whole.to - whole.from);
  state.from = Math.min(Math.max((from + to - span) / 2, whole.from), whole.to - span);
  state.to = state.from + span;
  announce("view");
}

/**
 * @param {number} factor below 1 zooms in
 * @param {number} time stays where it is on the screen
 */
export function zoom(factor, time) {
  factor = Math.max(factor, NARROWEST / (state.to - state.from));
  show(time - (time - state.from) * factor, time + (state.to - time) * factor);
}

/** @param {number} time */
export function pan(time) {
  show(state.from + time, state.to + time);
}

export function showSelection() {
  if (!state.range) return;
  const margin = (state.range.to - state.range.from) / 6;
  show(state.range.from - margin, state.range.to + margin);
}

/** @param {number} time */
export function reveal(time) {
  if (time < state.from || time > state.to) pan(time - (state.from + state.to) / 2);
}

/**
 * Moves the cursor, and drops the selection.
 * @param {number | undefined} cursor
 */
export function point(cursor, cursorName = "") {
  Object.assign(state, { cursor, cursorName, range: undefined, chosen: undefined });
  announce("selection");
}

/**
 * @param {import("./data.js").Item} item
 * @param {string} name
 */
export function choose(item, name) {
  const { row, index } = item;
  point(row.start[index], name);
  state.chosen = item;
  if (row.end[index] > row.start[index]) {
    const thread = row.kind === Kind.NEST || row.kind === Kind.STATE ? row.owner : undefined;
    state.range = { from: row.start[index], to: row.end[index], thread };
  }
}

/**
 * Selects the time from the cursor to another event, or to a bare time.
 * @param {number} time
 */
export function measure(time, name = "") {
  const cursor = state.cursor ??= time;
  const ends = [state.cursorName, name];
  state.chosen = undefined;
  state.range = { from: Math.min(cursor, time), to: Math.max(cursor, time), ends: time < cursor ? ends.reverse() : ends };
  announce("selection");
}
