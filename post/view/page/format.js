// Numbers and items in words.
import { Flag, Kind, STATES, frames, labelOf, originText, texts } from "./data.js";

export const STATE_WORDS = ["unknown", "running", "waiting for a CPU", "blocked", "interrupted"];

/** By enum ending. */
const ENDINGS = ["", "an outer interval ended first", "hooks were lost", "too many intervals were open",
  "its process ran a new program", "its thread ended", "tracing stopped"];

/** @param {number} count */
export const grouped = (count) => count.toLocaleString("en-US");

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} time */
export const seconds = (time) => (time / 1e9).toFixed(9);

/**
 * @param {number} time
 * @returns {[number, string]}
 */
export const unitOf = (time) =>
  (time >= 999.5e6 ? [1e9, "s"] : time >= 999.5e3 ? [1e6, "ms"] : time >= 1e3 ? [1e3, "µs"] : [1, "ns"]);

/** @param {number} time */
export function duration(time) {
  const [size, unit] = unitOf(time);
  const value = time / size;
  return `${value.toFixed(size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export const percent = (part, whole) => `${(100 * part / whole).toFixed(1)}%`;

/** @param {import("./data.js").Item} item */
export function itemName({ row, index }) {
  const key = row.key[index];
  if (row.kind !== Kind.COUNTER && row.flags[index] & Flag.SUMMARY) {
    return `${grouped(row.value[index])} ${row.kind === Kind.EVENT ? "events" : "short intervals"}`;
  }
  switch (row.kind) {
    case Kind.STATE: return STATE_WORDS[key % STATES.length];
    case Kind.CPU: return texts[key];
    case Kind.SAMPLE: return texts[frames.name[key]];
    case Kind.LOSS: return row.value[index] ? `${counted(row.value[index], "hook")} lost` : "hooks overwritten";
    default: return originText(key);
  }
}

/**
 * What there is to say beyond an item's name and times.
 * @param {import("./data.js").Item} item
 */
export function itemRemarks({ row, index }) {
  const flags = row.flags[index], value = row.value[index];
  if (row.kind === Kind.COUNTER) return [`value ${grouped(value)}`];
  if (row.kind === Kind.SAMPLE) return ["a sample"];
  if (flags & Flag.SUMMARY) return ["Drawn as one to keep the page small; --from and --to bring them back."];
  return [
    row.kind === Kind.STATE || row.kind === Kind.EVENT ? texts[value] : labelOf({ row, index }).trim(),
    flags & Flag.START_UNSEEN ? "Its start was not seen." : "",
    flags & Flag.ENDING ? `Its end was not seen: ${ENDINGS[flags & Flag.ENDING]}.` : "",
  ].filter(Boolean);
}

/** @param {import("./data.js").Item} item */
export function itemDuration({ row, index }) {
  const time = row.end[index] - row.start[index];
  const open = row.flags[index] & (Flag.ENDING | Flag.START_UNSEEN);
  return row.kind > Kind.CPU && !time ? "" : (open ? "at least " : "") + duration(time);
}
