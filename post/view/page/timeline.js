// Draws the timeline: the ruler, the tracks in sight, flows, and the cursor and selection on top.
import { Kind, firstFrom, flows, holdsIntervals, pickItems } from "./data.js";
import { byId, prepareCanvas } from "./dom.js";
import { duration, grouped, unitOf } from "./format.js";
import { fitText, paintBars, paintCounter, paintEvents, xOf } from "./paint.js";
import { follow, state } from "./state.js";
import { colors } from "./theme.js";
import { placeTracks, tracks } from "./tracks.js";

/** @typedef {import("./data.js").Row} Row */
/** @typedef {import("./paint.js").Plot} Plot */

export const GUTTER = 176;
export const RULER = 26;
const SCROLLBAR = 14;
const MOST_FLOWS = 60;

/**
 * @param {HTMLElement} canvas
 * @param {{from: number, to: number}} range
 * @returns {Plot}
 */
export function plotOf(canvas, { from, to }) {
  const right = Math.max(GUTTER + 1, canvas.clientWidth - SCROLLBAR);
  return { pen: prepareCanvas(canvas), from, to, left: GUTTER, right, scale: (right - GUTTER) / (to - from) };
}

/** @type {Map<Row, Row>} */
const foundRows = new Map();

/**
 * The matches as a row of their own, so that a single one shows among a million others.
 * @param {Row} row
 * @param {boolean[]} matches
 */
function foundIn(row, matches) {
  let found = foundRows.get(row);
  if (found) return found;
  const indices = [];
  for (let i = 0; i < row.key.length; i++) if (matches[row.key[i]]) indices.push(i);
  found = pickItems(row, indices);
  foundRows.set(row, found);
  return found;
}

/**
 * @param {Plot} plot
 * @param {import("./tracks.js").Strip} strip
 * @param {number} top
 */
function drawStrip(plot, { row, height }, top) {
  if (row.kind === Kind.COUNTER) paintCounter(plot, row, top, height);
  else if (row.kind === Kind.EVENT) paintEvents(plot, row, top, height - 1);
  else if (row.kind === Kind.STATE) paintBars(plot, row, top + 1, height - 2);
  else if (row.kind === Kind.SAMPLE || row.kind === Kind.LOSS) paintBars(plot, row, top + 1, height - 2, 2);
  else if (!state.matches || !holdsIntervals(row)) paintBars(plot, row, top, height - 1);
  else {
    plot.pen.globalAlpha = 0.2;
    paintBars(plot, row, top, height - 1);
    plot.pen.globalAlpha = 1;
    paintBars(plot, foundIn(row, state.matches), top, height - 1, 2);
  }
}

/** @param {Plot} plot */
function ticksOf({ from, to, scale }) {
  const power = Math.max(1, 10 ** Math.floor(Math.log10(130 / scale)));
  const step = power * ([1, 2, 5].find((factor) => factor * power * scale >= 105) ?? 10);
  const first = Math.ceil(from / step);
  return { step, times: Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step) };
}

/** @param {Plot} plot */
function drawRuler(plot) {
  const { pen } = plot, { step, times } = ticksOf(plot), [size, unit] = unitOf(plot.to);
  const badge = badgeOf(plot);
  const isCovered = (/** @type {number} */ x, /** @type {string} */ text) =>
    badge && x < badge.x + badge.width + 4 && x + pen.measureText(text).width > badge.x - 4;
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  pen.fillStyle = colors.panel;
  pen.fillRect(0, 0, plot.right + SCROLLBAR, RULER);
  pen.fillStyle = colors.rule;
  pen.fillRect(0, RULER - 1, plot.right + SCROLLBAR, 1);
  for (const time of times) pen.fillRect(Math.floor(xOf(plot, time)), 6, 1, RULER - 6);
  pen.fillStyle = colors.faint;
  for (const time of times) {
    const text = `${(time / size).toFixed(decimals)} ${unit}`, x = xOf(plot, time) + 5;
    if (x + pen.measureText(text).width < plot.right + SCROLLBAR && !isCovered(x, text)) pen.fillText(text, x, RULER / 2);
  }
  pen.fillText(`${duration(plot.to - plot.from)} in view`, 12, RULER / 2);
}

/** @type {Map<number, import("./tracks.js").Track>} */
const threadTracks = new Map();

/**
 * @param {number} thread
 * @param {number} depth
 */
function flowY(thread, depth) {
  const track = threadTracks.get(thread);
  const strip = state.flat ? undefined : track?.strips.findLast(({ row }) => row.kind === Kind.NEST && row.depth < depth);
  return strip ? strip.top + strip.height / 2 : (track?.top ?? NaN) + 12;
}

/**
 * Where arrows would hide the chart, only those that end in the selection are drawn.
 * @param {Plot} plot
 * @param {number} shift
 */
function drawFlows(plot, shift) {
  const { pen } = plot;
  const range = [plot, state.range].find((one) => one && firstFrom(flows.to, one.to) - firstFrom(flows.to, one.from) <= MOST_FLOWS);
  if (!range) return;
  pen.strokeStyle = pen.fillStyle = colors.ink;
  pen.globalAlpha = 0.65;
  const first = firstFrom(flows.to, range.from);
  for (let i = first; i < Math.min(flows.to.length, first + 2 * MOST_FLOWS); i++) {
    if (flows.from[i] > range.to) continue;
    const [x0, x1] = [flows.from[i], flows.to[i]].map((time) => Math.max(-1e4, Math.min(1e4, xOf(plot, time))));
    const y0 = flowY(flows.fromThread[i], flows.fromDepth[i]) + shift, y1 = flowY(flows.toThread[i], flows.toDepth[i]) + shift;
    const bend = Math.max(16, Math.min(80, (x1 - x0) / 2));
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0 + bend, y0, x1 - bend - 5, y1, x1 - 5, y1);
    pen.stroke();
    pen.beginPath();
    pen.arc(x0, y0, 2, 0, 2 * Math.PI);
    pen.moveTo(x1, y1);
    pen.lineTo(x1 - 6, y1 - 3.5);
    pen.lineTo(x1 - 6, y1 + 3.5);
    pen.fill();
  }
  pen.globalAlpha = 1;
}

/**
 * @param {Plot} plot
 * @param {number} height
 */
export function drawSelection(plot, height) {
  const { pen, left, right } = plot, { range, cursor } = state;
  if (range && range.to >= plot.from && range.from <= plot.to) {
    const x = Math.max(left, xOf(plot, range.from));
    pen.fillStyle = colors.wash;
    pen.fillRect(x, 0, Math.min(right, xOf(plot, range.to)) - x, height);
  }
  pen.fillStyle = colors.accent;
  for (const time of [cursor, range?.from, range?.to]) {
    if (time !== undefined && time >= plot.from && time <= plot.to) pen.fillRect(Math.floor(xOf(plot, time)), 0, 1, height);
  }
}

/**
 * Where the ruler says how long the selection is.
 * @param {Plot} plot
 */
function badgeOf(plot) {
  const { pen } = plot, { range } = state;
  if (!range || range.to < plot.from || range.from > plot.to) return undefined;
  const from = Math.max(plot.left, xOf(plot, range.from)), to = Math.min(plot.right, xOf(plot, range.to));
  const text = duration(range.to - range.from), width = pen.measureText(text).width + 16;
  return { from, to, text, width, x: Math.max(plot.left, Math.min(plot.right - width, (from + to - width) / 2)) };
}

/** @param {Plot} plot */
function drawMeasure(plot) {
  const badge = badgeOf(plot);
  if (!badge) return;
  const { pen } = plot, { from, to, text, width, x } = badge;
  pen.fillStyle = colors.accent;
  pen.fillRect(from, RULER - 3, to - from, 2);
  pen.beginPath();
  pen.roundRect(x, 3, width, RULER - 8, 9);
  pen.fill();
  pen.fillStyle = colors.paper;
  pen.fillText(text, x + 8, RULER / 2);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./tracks.js").Track} track
 * @param {number} top
 */
function drawTitle(pen, track, top) {
  const y = top + 14, tail = pen.measureText(track.subtitle).width;
  pen.fillStyle = colors.faint;
  pen.fillText(track.subtitle, GUTTER - 8 - tail, y);
  if (track.foldable) pen.fillText(track.folded ? "▸" : "▾", 4, y);
  pen.save();
  pen.font = "600 11px system-ui, sans-serif";
  pen.fillStyle = colors.ink;
  fitText(pen, track.title, 14, y, GUTTER - 28 - tail);
  pen.restore();
  if (track.folded) pen.fillText(`folded, ${grouped(track.flat?.length ?? track.rows.length)} rows`, 14, y + 17);
}

/**
 * @param {Plot} plot
 * @param {number} top
 * @param {number} height
 */
function outlineChosen(plot, top, height) {
  if (!state.range) return;
  const from = Math.max(plot.left - 2, xOf(plot, state.range.from)), to = Math.min(plot.right + 20, xOf(plot, state.range.to));
  plot.pen.strokeStyle = colors.ink;
  if (to >= from) plot.pen.strokeRect(Math.floor(from) + 0.5, top - 0.5, Math.max(1, Math.floor(to) - Math.floor(from) - 1), height);
}

function drawTimeline() {
  const canvas = byId("timeline"), plot = plotOf(canvas, state), { pen } = plot;
  const width = canvas.clientWidth, height = canvas.clientHeight, shift = RULER - Math.round(byId("scroller").scrollTop);
  const inSight = (/** @type {{top: number, height: number}} */ band) => band.top + shift < height && band.top + band.height + shift > RULER;
  const shown = tracks.filter(inSight), strips = shown.flatMap((track) => track.strips.filter(inSight));
  pen.fillStyle = colors.paper;
  pen.fillRect(0, 0, width, height);
  pen.fillStyle = colors.grid;
  for (const time of ticksOf(plot).times) pen.fillRect(Math.floor(xOf(plot, time)), 0, 1, height);
  for (const strip of strips) drawStrip(plot, strip, strip.top + shift);
  for (const strip of strips) if (strip.row === state.chosen?.row) outlineChosen(plot, strip.top + shift, strip.height);
  drawFlows(plot, shift);

  pen.fillStyle = colors.panel;
  pen.fillRect(0, 0, GUTTER, height);
  pen.fillStyle = colors.rule;
  pen.fillRect(GUTTER - 1, 0, 1, height);
  for (const track of shown) pen.fillRect(0, track.top + track.height + shift - 1, width, 1);
  for (const track of shown) drawTitle(pen, track, track.top + shift);
  pen.fillStyle = colors.ink;
  for (const { title, top } of strips) if (title) fitText(pen, title, 22, top + shift + 8, GUTTER - 28);
  drawRuler(plot);
  drawSelection(plot, height);
  drawMeasure(plot);
  Object.assign(canvas.dataset, { from: plot.from, to: plot.to, left: plot.left, right: plot.right });
}

/** Scrolls to the chosen item's row, if that is out of sight. */
export function scrollToChosen() {
  const row = state.chosen?.row, scroller = byId("scroller");
  const track = tracks.find((one) => row && one.rows.includes(row));
  if (!track) return;
  const top = (track.strips.find((strip) => strip.row === row) ?? track).top;
  if (top < scroller.scrollTop || top + 40 > scroller.scrollTop + scroller.clientHeight) scroller.scrollTop = top - 40;
}

export function startTimeline() {
  for (const track of tracks) {
    const { kind, owner } = track.rows[0];
    if ([Kind.NEST, Kind.STATE, Kind.EVENT, Kind.SAMPLE].includes(kind)) threadTracks.set(owner, track);
  }
  follow(["search"], () => foundRows.clear());
  follow(["layout"], () => { byId("extent").style.height = `${placeTracks()}px`; });
  follow(["view", "selection", "search", "layout"], drawTimeline);
}
