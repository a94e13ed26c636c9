// What leads from track to track: flows, and the critical path of the chosen interval.
import { Kind, firstFrom, flows, holdsIntervals, texts, threads } from "./data.js";
import { criticalPath, labelOf } from "./items.js";
import { xOf } from "./paint.js";
import { state } from "./state.js";
import { colors } from "./theme.js";
import { yOfTrack } from "./timeline.js";
import { groupsAround, layout, threadTracks } from "./tracks.js";

/** @typedef {import("./paint.js").Plot} Plot */

const MOST_FLOWS = 60;

/**
 * Where a thread stands, or else the folded group that has it.
 * @param {number} thread
 * @param {(strip: import("./tracks.js").Strip) => boolean} fits
 */
function yOfThread(thread, fits) {
  const own = threadTracks.get(thread), track = own && [own, ...groupsAround(own)].find((one) => layout.shown.includes(one));
  const strip = track?.strips.findLast(fits);
  return track ? yOfTrack(track) + (strip ? strip.top + strip.height / 2 : 12) : NaN;
}

/**
 * @param {Plot} plot
 * @param {number} time
 */
const nearX = (plot, time) => Math.max(-1e4, Math.min(1e4, xOf(plot, time)));

/**
 * An async interval's flows have its ID. Another's start or end within it, or bring it its work just before.
 * @param {import("./data.js").Item} item
 * @returns {(flow: number) => boolean}
 */
function ownershipOf(item) {
  const { row, index } = item, start = row.start[index], end = row.end[index];
  if (row.kind === Kind.ASYNC) {
    const [, id] = /^ #(\d+)/.exec(labelOf(item)) ?? [];
    return (i) => texts[flows.id[i]] === id && flows.from[i] >= start && flows.from[i] <= end && threads[flows.fromThread[i]].pid === row.owner;
  }
  const since = holdsIntervals(row) ? Math.min(start, (row.end[index - 1] ?? -1) + 1) : start;
  const lastBefore = flows.to.findLastIndex((time, i) => flows.toThread[i] === row.owner && time >= since && time < start && flows.toDepth[i] === row.depth);
  return (i) => i === lastBefore || (flows.fromThread[i] === row.owner && flows.from[i] >= start && flows.from[i] <= end)
    || (flows.toThread[i] === row.owner && flows.to[i] >= start && flows.to[i] <= end);
}

/** @type {{item?: import("./data.js").Item, flows: number[]}} */
let chosenFlows = { flows: [] };

/**
 * Those that overlap the range, unless they are too many.
 * @param {{from: number, to: number}} range
 */
function flowsWithin({ from, to }) {
  const found = [];
  for (let i = firstFrom(flows.to, from); i < flows.to.length; i++) {
    if (flows.from[i] <= to && found.push(i) > MOST_FLOWS) return undefined;
  }
  return found;
}

/** @param {Plot} plot */
function flowsToDraw(plot) {
  const item = state.chosen;
  if (item && item !== chosenFlows.item) {
    const canHave = holdsIntervals(item.row) || item.row.kind === Kind.EVENT;
    chosenFlows = { item, flows: canHave ? [...flows.to.keys()].filter(ownershipOf(item)).slice(0, MOST_FLOWS) : [] };
  }
  return item && chosenFlows.flows.length ? chosenFlows.flows : flowsWithin(plot) ?? (state.range && flowsWithin(state.range)) ?? [];
}

/**
 * Returns each flow that it has drawn, as its ID and the IDs of its threads.
 * @param {Plot} plot
 */
export function drawFlows(plot) {
  const { pen } = plot, drawn = flowsToDraw(plot);
  const inside = (/** @type {number} */ depth) => (/** @type {import("./tracks.js").Strip} */ { row, title }) => row.kind === Kind.NEST && row.depth < depth && !title;
  pen.strokeStyle = pen.fillStyle = colors.ink;
  pen.globalAlpha = 0.65;
  for (const i of drawn) {
    const x0 = nearX(plot, flows.from[i]), y0 = yOfThread(flows.fromThread[i], inside(flows.fromDepth[i]));
    const x1 = nearX(plot, flows.to[i]), y1 = yOfThread(flows.toThread[i], inside(flows.toDepth[i]));
    const bend = Math.max(16, Math.min(80, (x1 - x0) / 2));
    if (Number.isNaN(y0 + y1)) continue;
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
  return drawn.map((i) => `${texts[flows.id[i]]}:${threads[flows.fromThread[i]].tid}>${threads[flows.toThread[i]].tid}`);
}

/** @type {{item?: import("./data.js").Item, pieces: ReturnType<typeof criticalPath>}} */
let chosenPath = { pieces: [] };

/**
 * Returns the IDs of the threads that it leads over, in order.
 * @param {Plot} plot
 */
export function drawPath(plot) {
  const { pen } = plot;
  if (chosenPath.item !== state.chosen) chosenPath = { item: state.chosen, pieces: criticalPath(state.chosen) };
  pen.fillStyle = colors.path;
  let previous = NaN;
  for (const { thread, from, to } of chosenPath.pieces) {
    // It runs beneath the thread's state, which stays in sight.
    const y = Math.round(yOfThread(thread, ({ row }) => row.kind === Kind.STATE)) + 4, x = Math.floor(nearX(plot, from));
    pen.fillRect(x, y, Math.max(1, nearX(plot, to) - x), 2);
    pen.globalAlpha = 0.45;
    pen.fillRect(x, y, 1, previous - y);
    pen.globalAlpha = 1;
    previous = y;
  }
  return chosenPath.pieces.map(({ thread }) => threads[thread].tid).filter((tid, i, all) => tid !== all[i - 1]);
}
