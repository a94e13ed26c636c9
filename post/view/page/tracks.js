// Which rows stand where on the timeline.
import { Kind, originText, rows, texts, threads } from "./data.js";
import { flatIntervals, flatSamples } from "./flat.js";
import { state } from "./state.js";

/** @typedef {import("./data.js").Row} Row */
/**
 * A row at its position. `source` leads from a piece of the flat chart to its interval.
 * @typedef {{row: Row, top: number, height: number, title?: string,
 *   source?: (index: number) => import("./data.js").Item}} Strip
 */
/**
 * @typedef {{title: string, subtitle: string, rows: Row[], folded: boolean, foldable: boolean,
 *   flat?: import("./flat.js").FlatRow[], top: number, height: number, strips: Strip[]}} Track
 */

/** By kind. */
const HEIGHTS = [19, 19, 9, 18, 11, 32, 8, 16];
const PADDING = 4;
const TITLE_HEIGHT = 19;
const FOLDED_ROWS = 2;
const MANY_ASYNC_ROWS = 6;

/** @type {Track[]} */
export const tracks = [];

/**
 * @param {string} title
 * @param {string} subtitle
 * @param {Row[]} own
 */
function addTrack(title, subtitle, own, folded = false) {
  if (own.length) tracks.push({ title, subtitle, rows: own, folded, foldable: false, top: 0, height: 0, strips: [] });
}

/** @param {number} kind */
const ofKind = (kind) => rows.filter((row) => row.kind === kind).sort((a, b) => a.owner - b.owner);

export function makeTracks() {
  for (const row of ofKind(Kind.LOSS)) addTrack(row.owner ? "Lost" : "Overwritten", row.owner ? `CPU ${row.owner - 1}` : "", [row]);
  const own = threads.map(() => /** @type {Row[]} */ ([]));
  for (const kind of [Kind.NEST, Kind.STATE, Kind.EVENT, Kind.SAMPLE]) for (const row of ofKind(kind)) own[row.owner].push(row);
  // Threads with intervals come first, since they are what the user marked.
  const rank = (/** @type {number} */ i) => Number(own[i][0]?.kind !== Kind.NEST);
  const order = [...threads.keys()].sort((a, b) => rank(a) - rank(b) || threads[a].pid - threads[b].pid || threads[a].tid - threads[b].tid);
  for (const i of order) addTrack(texts[threads[i].name] || "thread", String(threads[i].tid), own[i]);
  const async = ofKind(Kind.ASYNC);
  addTrack("Async", "", async, async.length > MANY_ASYNC_ROWS);
  for (const row of ofKind(Kind.COUNTER)) addTrack(originText(row.key[0]), "", [row]);
  for (const row of ofKind(Kind.CPU)) addTrack(`CPU ${row.owner}`, "", [row]);
}

/**
 * The rows of the track's chart, and those that stand beneath it.
 * @param {Track} track
 * @returns {{row: Row, title?: string}[][]}
 */
function rowsToShow(track) {
  const chart = track.rows.filter((row) => row.kind <= Kind.ASYNC);
  const beneath = track.rows.filter((row) => row.kind > Kind.ASYNC).map((row) => ({ row }));
  const samples = track.rows.find((row) => row.kind === Kind.SAMPLE);
  if (state.flat && chart[0]?.kind === Kind.NEST) return [track.flat ??= flatIntervals(chart), beneath];
  if (state.flat && samples) return [track.flat ??= flatSamples(samples), beneath];
  return [chart.map((row) => ({ row })), beneath];
}

/** Returns the height of all tracks. */
export function placeTracks() {
  let top = 0;
  for (const track of tracks) {
    const [chart, beneath] = rowsToShow(track);
    track.foldable = chart.length > FOLDED_ROWS;
    track.top = top;
    top += PADDING + (chart[0]?.title === undefined ? 0 : TITLE_HEIGHT);
    track.strips = [...track.folded ? chart.slice(0, FOLDED_ROWS) : chart, ...beneath].map((shown) => {
      const height = shown.title === undefined ? HEIGHTS[shown.row.kind] : 16;
      top += height;
      return { ...shown, top: top - height, height };
    });
    top = Math.max(top, track.top + PADDING + TITLE_HEIGHT - 1) + PADDING;
    track.height = top - track.top;
  }
  return top;
}
