// The flame graph of the samples in the selection, outermost frames on top.
import { Kind, firstFrom, frames, rows, texts, threadText, trace } from "./data.js";
import { byId, element } from "./dom.js";
import { counted, duration, percent } from "./format.js";
import { follow, state, whole } from "./state.js";
import { colorOf } from "./theme.js";

const FRAME_HEIGHT = 19;
/** Narrower frames, as a share of the width, show once their caller is clicked. */
const THINNEST = 1 / 600;
const sampleRows = rows.filter((row) => row.kind === Kind.SAMPLE);

/** The samples in or under each frame. Frame 0 is the root, and parents come before children. */
function countFrames() {
  const { from, to } = state.range ?? whole, thread = state.range?.thread;
  const totals = new Float64Array(frames.name.length || 1);
  for (const row of sampleRows) {
    if (thread !== undefined && row.owner !== thread) continue;
    for (let i = firstFrom(row.start, from); row.start[i] <= to; i++) totals[row.key[i]] += trace.stride;
  }
  /** @type {number[][]} */
  const children = [];
  for (let frame = totals.length - 1; frame > 0; frame--) {
    if (!totals[frame]) continue;
    totals[frames.parent[frame]] += totals[frame];
    (children[frames.parent[frame]] ??= []).push(frame);
  }
  return { totals, children };
}

/** @param {number} total */
function flameCaption(total) {
  const { range } = state;
  if (!sampleRows.length) return "This trace has no samples. Record with -e tprof to get them.";
  if (!range) return `${counted(total, "sample")} in the whole trace. Select a range to narrow them, and click a frame to widen it.`;
  return `${counted(total, "sample")} in the selected ${duration(range.to - range.from)}${range.thread === undefined ? "" : ` of ${threadText(range.thread)}`}.`;
}

/** @param {number} focus the frame that takes the whole width */
function drawFlame(focus = 0) {
  if (byId("flame").hidden) return;
  const { totals, children } = countFrames(), container = byId("frames");
  byId("flame-caption").textContent = flameCaption(totals[0]);
  container.replaceChildren();
  /**
   * @param {number} frame
   * @param {number} depth
   * @param {number} left
   */
  const addBar = (frame, depth, left) => {
    const name = frame ? texts[frames.name[frame]] : "all", bar = element("div", name);
    bar.title = `${name}\n${counted(totals[frame], "sample")}, ${percent(totals[frame], totals[0])}`;
    Object.assign(bar.style, {
      top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left / totals[focus]}%`,
      width: `${100 * Math.min(1, totals[frame] / totals[focus])}%`, background: frame ? colorOf(frames.name[frame]) : "var(--blocked)",
    });
    bar.addEventListener("click", () => drawFlame(frame));
    container.append(bar);
  };
  if (!totals[focus]) return;
  const callers = [];
  for (let frame = focus; frame;) callers.unshift(frame = frames.parent[frame]);
  callers.forEach((frame, depth) => addBar(frame, depth, 0));
  const due = [[focus, callers.length, 0]];
  for (const [frame, depth, left] of due) {
    addBar(frame, depth, left);
    let at = left;
    for (const child of (children[frame] ?? []).sort((a, b) => totals[b] - totals[a])) {
      if (totals[child] >= totals[focus] * THINNEST) due.push([child, depth + 1, at]);
      at += totals[child];
    }
  }
}

export function startFlame() {
  follow(["selection", "layout"], drawFlame);
}
