// Draws one row. The work follows the pixels and not the items: all that ends within one column is
// drawn as the first of them, as strongly as they fill the column, and a search finds the next.
import { emptyColumns, pixelOf, stretchColumns } from "./columns.js";
import { coverageOf } from "./coverage.js";
import { Flag, Kind, STATES, firstFrom } from "./data.js";
import { duration, itemName } from "./format.js";
import { labelOf } from "./items.js";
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
const CROWD_ALPHA = 0.8;
/** Whatever is there shows at least so much. */
const FAINTEST = 0.2;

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
  const before = flags & Flag.START_UNSEEN ? fringe : 0, after = flags & Flag.ENDING && !(flags & Flag.OUTLASTS) ? fringe : 0;
  if (row.kind === Kind.LOSS) return hatch(pen, x, top, width, height);
  if (before) hatch(pen, x, top, before, height);
  if (after) hatch(pen, x + width - after, top, after, height);
  const room = width - before - after - 8;
  if (height < 14 || room < 18) return;
  const name = itemName(item) + (room > 120 ? labelOf(item) : ""), y = top + height / 2 + 0.5;
  pen.fillStyle = colors["bar-ink"];
  fitText(pen, name, x + before + 4, y, room);
  if (flags || height < 17 || room < (name.length + 10) * LETTER_WIDTH) return;
  pen.textAlign = "right";
  pen.fillText(duration(row.end[index] - row.start[index]), x + width - 4, y);
  pen.textAlign = "left";
}

/**
 * The colour and the opacity of the items from `index` up to `next`, which are drawn over `time`.
 * @param {Row} row
 * @param {number} index
 * @param {number} next
 * @param {number} time
 * @returns {[string, number]}
 */
function crowdOf(row, index, next, time) {
  const { busy, waiting } = coverageOf(row), filled = busy[next] - busy[index], waited = waiting ? waiting[next] - waiting[index] : 0;
  const opacity = FAINTEST + ((waiting ? 1 : CROWD_ALPHA) - FAINTEST) * Math.min(1, (filled + waited) / time);
  if (!waiting) return [itemColor(row, index), opacity];
  return [waited > filled ? colors.waiting : colors.running, filled + waited ? opacity : 0];
}

/**
 * With `least` above 1, each item is drawn that wide and in full colour.
 * @param {Plot} plot
 * @param {Row} full
 * @param {number} top
 * @param {number} height
 */
export function paintBars(plot, full, top, height, least = 1) {
  const { pen, from, to, left, right, scale } = plot, row = thinned(full, scale), { start, end } = row;
  const alpha = pen.globalAlpha, columns = emptyColumns(right), isState = row.kind === Kind.STATE;
  let crowded = false, skipped = 0;
  for (let index = firstFrom(end, from), free = left; index < start.length && start[index] <= to && free < right;) {
    const x = Math.max(free, Math.floor(xOf(plot, start[index])));
    const until = Math.min(right, Math.floor(xOf(plot, end[index]))), isWide = until - x > NARROW;
    free = Math.max(x + least, until);
    // What comes after a wide item gets a column of its own.
    const next = isWide ? index + 1 : firstFrom(end, from + (free - left) / scale, index + 1, skipped);
    if (isWide && row.flags[index] & Flag.SUMMARY) {
      const [color, opacity] = crowdOf(row, index, next, end[index] - start[index]);
      Object.assign(pen, { fillStyle: color, globalAlpha: alpha * opacity });
      pen.fillRect(x, top, free - x, height);
      pen.globalAlpha = alpha;
    } else if (isWide) {
      // A thread that is blocked has only a thin line, so that the busy ones stand out.
      const inset = isState && STATES[row.key[index]] === "blocked" ? Math.floor(height / 2) - 1 : 0;
      pen.fillStyle = itemColor(row, index);
      pen.fillRect(x, top + inset, free - x - Number(!isState), height - 2 * inset);
      decorate(pen, { row, index }, x, top, free - x - 1, height);
    } else {
      const [color, opacity] = least > 1 ? [itemColor(row, index), 1] : crowdOf(row, index, next, (free - x) / scale);
      columns.fill((pixelOf(color) & 0xFFFFFF) | (255 * opacity) << 24, x, free);
      crowded = true;
    }
    skipped = next - index - 1;
    index = next;
  }
  if (crowded) stretchColumns(pen, top, height);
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
