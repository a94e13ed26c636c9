// Finds threads, processes, intervals by name or label, and events by their text, and steps through them.
import { Flag, Kind, frames, holdsIntervals, names, originText, origins, pickItems, rows, texts, trace } from "./data.js";
import { byId, inputById } from "./dom.js";
import { grouped, itemName } from "./format.js";
import { criticalPath, isSingle } from "./items.js";
import { announce, choose, chosenTime, point, reveal, showSelection, state } from "./state.js";
import { gatherTracks, scrollToChosen } from "./timeline.js";
import { threadTracks, trackOf, tracks } from "./tracks.js";

/** @typedef {import("./data.js").Row} Row */

/**
 * Chooses the item and brings it into sight, with the threads on its critical path.
 * @param {import("./data.js").Item | undefined} item
 */
export function goTo(item, zooms = true) {
  if (!item) return;
  choose(item, itemName(item));
  if (zooms && chosenTime()) showSelection();
  else if (item.row.end[item.index] < state.from || item.row.start[item.index] > state.to) reveal(item.row.start[item.index]);
  const onPath = [trackOf(item.row), ...criticalPath(item).map(({ thread }) => threadTracks.get(thread))];
  if (zooms) gatherTracks([...new Set(onPath.filter((track) => track !== undefined))]);
  else scrollToChosen();
}

/**
 * @param {string} wanted in lower case
 * @param {boolean} inDetail among what waits were for and the sampled functions, and not among names and labels
 */
function searchFor(wanted, inDetail) {
  const inText = texts.map((text) => text.toLowerCase().includes(wanted));
  const inName = origins.map((_, origin) => originText(origin).toLowerCase().includes(wanted));
  /** @type {(row: Row, index: number) => boolean} */
  const matches = (row, index) => !(row.flags[index] & Flag.SUMMARY) && (inDetail
    ? inText[row.kind === Kind.STATE ? row.value[index] : frames.name[row.key[index]]]
    : inName[row.key[index]] || inText[row.label?.[index] ?? 0] || (row.kind === Kind.EVENT && inText[row.value[index]]));
  const searched = rows.filter((row) => (inDetail ? row.kind === Kind.STATE || row.kind === Kind.SAMPLE : holdsIntervals(row) || row.kind === Kind.EVENT));
  const indices = searched.map((row) => {
    const own = [];
    for (let i = 0; i < row.key.length; i++) if (matches(row, i) && isSingle(row, i)) own.push(i);
    return own;
  });
  const found = tracks.filter((track) => track.sought?.toLowerCase().includes(wanted));
  return {
    wanted, inDetail, matches, searched, indices, tracks: found, position: -1,
    count: found.length + indices.reduce((sum, own) => sum + own.length, 0),
    /** @type {Map<Row, Row>} */
    copies: new Map(),
    /** @type {import("./data.js").Item[] | undefined} in time order, once the user steps */
    items: undefined,
  };
}

/** @type {ReturnType<typeof searchFor> | undefined} */
let search;

export const searchText = () => search?.wanted ?? "";

/**
 * The matches as a row of their own, so that a single one shows among a million others.
 * @param {import("./tracks.js").Strip} strip
 */
export function foundIn({ row, source }) {
  if (!search || search.inDetail || search.count === search.tracks.length) return undefined;
  const { copies, matches } = search;
  if (!copies.has(row)) {
    const indices = [];
    for (let i = 0; i < row.key.length; i++) {
      const item = source?.(i);
      if (matches(item?.row ?? row, item?.index ?? i)) indices.push(i);
    }
    copies.set(row, pickItems(row, indices));
  }
  return copies.get(row);
}

/** A large page has merged some matches, and only those by name have been counted. */
function sayFound() {
  if (!search) return "";
  const { wanted, count, position } = search;
  const byName = names.reduce((sum, name) => sum + (texts[name.text].toLowerCase().includes(wanted) && texts[name.kind] !== "counter" ? name.count + name.open : 0), 0);
  const rest = trace.grain && byName > count ? ` on this page, of ${grouped(byName)} in the trace`
    : (trace.grain || trace.lacksLabels) && !byName ? " on this page, which lacks some" : "";
  return (position < 0 ? `${grouped(count)} found` : `${grouped(position + 1)} of ${grouped(count)}`) + rest;
}

/** @param {string} text */
export function setSearch(text) {
  const wanted = text.trim().toLowerCase();
  inputById("search").value = text;
  search = wanted ? searchFor(wanted, false) : undefined;
  if (search && !search.count) search = searchFor(wanted, true);
  byId("found").textContent = sayFound();
  announce("search");
}

export const clearSearch = () => search && setSearch("");

/**
 * Tracks come first, and then the items in time order.
 * @param {number} step 1 or -1
 */
function stepThroughFound(step) {
  if (!search?.count) return;
  const { searched, indices, count } = search;
  search.items ??= searched.flatMap((row, at) => indices[at].map((index) => ({ row, index }))).sort((a, b) => a.row.start[a.index] - b.row.start[b.index]);
  const at = search.position = search.position < 0 && step < 0 ? count - 1 : (search.position + step + count) % count;
  if (at < search.tracks.length) {
    point(undefined);
    state.track = search.tracks[at];
    scrollToChosen();
  } else {
    goTo(search.items[at - search.tracks.length]);
  }
  byId("found").textContent = sayFound();
}

export function startSearch() {
  const field = inputById("search");
  field.addEventListener("input", () => setSearch(field.value));
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter") stepThroughFound(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    clearSearch();
    field.blur();
  });
}
