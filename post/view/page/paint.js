// Draws one row. The work follows the pixels and not the items: of all that ends within one column
// only the first is drawn, and a search finds the next.
import { emptyColumns, pixelOf, stretchColumns } from "./columns.js";
import { Flag, Kind, firstFrom } from "./data.js";
import { duration, grouped, itemName } from "./format.js";
import { colors, itemColor } from "./theme.js";
import { thinned } from "./thin.js";

/** @typedef {import("./data.js").Row} Row */
/**
 * A stretch of time on a canvas. `scale` is in pixels for each nanosecond.
 * @typedef {{pen: CanvasRenderingContext2D, from: number, to: number, left: number, right: number, scale: number}} Plot
 */

const LETTER_WIDTH = 6.3;
const NARROW = 4;
/** A crowd is paler than a single interval of the same width. */
const CROWD_ALPHA = 0.7;

/**
 * @param {Plot} plot
 * @param {number} time
 */
export const xOf = (plot, time) => plot.left + (time - plot.from) * plot.scale;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function fitText(pen, text, x, y, room) {
  const most = Math.floor(room / LETTER_WIDTH);
  if (most > 2 || most >= text.length) pen.fillText(text.length > most ? `${text.slice(0, most - 1)}…` : text, x, y, room);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x
 * @param {number} top
 * @param {number} width
 * @param {number} height
 */
function hatch(pen, x, top, width, height) {
  pen.save();
  pen.beginPath();
  pen.rect(x, top, width, height);
  pen.clip();
  pen.beginPath();
  for (let at = x - height; at < x + width; at += 6) {
    pen.moveTo(at, top + height);
    pen.lineTo(at + height, top);
  }
  pen.strokeStyle = colors.paper;
  pen.lineWidth = 2;
  pen.stroke();
  pen.restore();
}

/**
 * Marks the unseen ends of a bar, and writes its name.
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./data.js").Item} item
 * @param {number} x
 * @param {number} top
 * @param {number} width
 * @param {number} height
 */
function decorate(pen, item, x, top, width, height) {
  const { row, index } = item, flags = row.flags[index];
  const fringe = Math.min(width / 2, 36);
  const before = flags & Flag.START_UNSEEN ? fringe : 0, after = flags & Flag.ENDING ? fringe : 0;
  if (row.kind === Kind.LOSS) return hatch(pen, x, top, width, height);
  if (before) hatch(pen, x, top, before, height);
  if (after) hatch(pen, x + width - after, top, after, height);
  const room = width - before - after - 8;
  if (height < 14 || room < 18) return;
  const name = itemName(item), y = top + height / 2 + 0.5;
  pen.fillStyle = colors["bar-ink"];
  fitText(pen, name, x + before + 4, y, room);
  if (flags || height < 17 || room < (name.length + 10) * LETTER_WIDTH) return;
  const alpha = pen.globalAlpha;
  pen.globalAlpha *= 0.6;
  pen.textAlign = "right";
  pen.fillText(duration(row.end[index] - row.start[index]), x + width - 4, y);
  pen.textAlign = "left";
  pen.globalAlpha = alpha;
}

/**
 * @param {Plot} plot
 * @param {Row} full
 * @param {number} top
 * @param {number} height
 */
export function paintBars(plot, full, top, height, least = 1) {
  const { pen, from, to, left, right, scale } = plot, row = thinned(full, scale), { start, end } = row;
  const alpha = pen.globalAlpha, columns = emptyColumns(right);
  let crowded = false, skipped = 0;
  for (let index = firstFrom(end, from), free = left; index < start.length && start[index] <= to && free < right;) {
    const x = Math.max(free, Math.floor(xOf(plot, start[index])));
    free = Math.max(x + least, Math.min(right, Math.floor(xOf(plot, end[index]))));
    if (free - x > NARROW) {
      const width = free - x - Number(row.kind !== Kind.STATE);
      pen.fillStyle = itemColor(row, index);
      if (row.flags[index] & Flag.SUMMARY) pen.globalAlpha = alpha * CROWD_ALPHA;
      pen.fillRect(x, top, width, height);
      pen.globalAlpha = alpha;
      decorate(pen, { row, index }, x, top, width, height);
    } else {
      const pixel = pixelOf(itemColor(row, index));
      for (let at = x; at < free; at++) columns[at] = pixel;
      crowded = true;
    }
    const next = firstFrom(end, from + (free - left) / scale, index + 1, skipped);
    skipped = next - index - 1;
    index = next;
  }
  if (!crowded) return;
  if (least === 1 && row.kind !== Kind.STATE) pen.globalAlpha = alpha * CROWD_ALPHA;
  stretchColumns(pen, top, height);
  pen.globalAlpha = alpha;
}

/**
 * @param {Plot} plot
 * @param {Row} row
 * @param {number} top
 * @param {number} height
 */
export function paintEvents(plot, row, top, height) {
  const { pen } = plot;
  for (let i = firstFrom(row.start, plot.from); row.start[i] <= plot.to; i = firstFrom(row.start, row.start[i] + 4 / plot.scale, i + 1)) {
    const x = xOf(plot, row.start[i]);
    pen.fillStyle = itemColor(row, i);
    pen.beginPath();
    pen.moveTo(x, top + 1);
    pen.lineTo(x + 4.5, top + height);
    pen.lineTo(x - 4.5, top + height);
    pen.fill();
  }
}

const BLOCK = 64;
/** @type {Map<Row, {least: number, most: number, peaks: Float64Array}>} */
const counterBounds = new Map();

/**
 * With the peak of each block, so that no spike is lost between two columns.
 * @param {Row} row
 */
function boundsOf(row) {
  let bounds = counterBounds.get(row);
  if (bounds) return bounds;
  bounds = { least: 0, most: 0, peaks: new Float64Array(Math.ceil(row.value.length / BLOCK)).fill(-Infinity) };
  for (let i = 0; i < row.value.length; i++) {
    const block = Math.floor(i / BLOCK);
    bounds.least = Math.min(bounds.least, row.value[i]);
    bounds.most = Math.max(bounds.most, row.value[i]);
    bounds.peaks[block] = Math.max(bounds.peaks[block], row.value[i]);
  }
  counterBounds.set(row, bounds);
  return bounds;
}

/**
 * @param {Plot} plot
 * @param {Row} row
 * @param {number} top
 * @param {number} height
 */
export function paintCounter(plot, row, top, height) {
  const { pen } = plot, { least, most, peaks } = boundsOf(row);
  const yOf = (/** @type {number} */ value) => Math.round(top + (height - 1) * (most - value) / (most - least || 1));
  const bar = (/** @type {number} */ value, /** @type {number} */ x, /** @type {number} */ width) =>
    pen.fillRect(x, Math.min(yOf(value), yOf(0)), width, Math.abs(yOf(value) - yOf(0)) + 1);
  pen.fillStyle = itemColor(row, 0);
  for (let i = Math.max(0, firstFrom(row.start, plot.from) - 1); row.start[i] <= plot.to;) {
    const x = Math.max(plot.left, Math.floor(xOf(plot, row.start[i])));
    const next = firstFrom(row.start, plot.from + (x + 1 - plot.left) / plot.scale, i + 1);
    let peak = -Infinity;
    while (i < next) {
      const wholeBlock = i % BLOCK === 0 && i + BLOCK <= next;
      peak = Math.max(peak, wholeBlock ? peaks[i / BLOCK] : row.value[i]);
      i += wholeBlock ? BLOCK : 1;
    }
    bar(peak, x, 1);
    const until = Math.min(plot.right, Math.floor(xOf(plot, row.start[i] ?? plot.to)));
    if (until > x + 1) bar(row.value[i - 1], x + 1, until - x - 1);
  }
  pen.fillStyle = colors.faint;
  pen.textAlign = "right";
  pen.fillText(`${grouped(least)} to ${grouped(most)}`, plot.right - 4, top + 6);
  pen.textAlign = "left";
}
