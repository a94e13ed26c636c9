// The strip above the timeline: how busy the whole trace is, and which part of it is in view.
import { readColumns } from "./data.js";
import { byId, onPress } from "./dom.js";
import { duration } from "./format.js";
import { xOf } from "./paint.js";
import { follow, pan, show, state, whole } from "./state.js";
import { colors } from "./theme.js";
import { drawSelection, plotOf } from "./timeline.js";

export function startOverview() {
  const canvas = byId("overview"), { hooks } = readColumns("activity", ["hooks"]), most = Math.max(1, ...hooks);
  follow(["view", "selection", "layout"], () => {
    const plot = plotOf(canvas, whole), { pen, left, right } = plot, height = canvas.clientHeight;
    const step = (right - left) / hooks.length, from = xOf(plot, state.from), to = Math.max(from + 2, xOf(plot, state.to));
    pen.fillStyle = colors.panel;
    pen.fillRect(0, 0, canvas.clientWidth, height);
    pen.fillStyle = colors.paper;
    pen.fillRect(from, 0, to - from, height);
    pen.fillStyle = colors.faint;
    pen.fillText(`Hooks over ${duration(whole.to - whole.from)}`, 12, height / 2 - 7);
    pen.fillText(`${duration(state.to - state.from)} in view`, 12, height / 2 + 8);
    pen.globalAlpha = 0.45;
    hooks.forEach((count, i) => {
      const x = Math.round(left + i * step);
      pen.fillRect(x, height, Math.round(left + (i + 1) * step) - x, -Math.ceil((height - 6) * Math.sqrt(count / most)));
    });
    pen.globalAlpha = 1;
    drawSelection(plot, height);
    pen.strokeStyle = colors.accent;
    pen.strokeRect(Math.floor(from) + 0.5, 0.5, Math.floor(to - from), height - 1);
  });
  onPress(canvas, (press) => {
    const { left, scale } = plotOf(canvas, whole);
    const timeAt = (/** @type {PointerEvent} */ event) => whole.from + (event.x - left) / scale;
    return {
      click: () => pan(timeAt(press) - (state.from + state.to) / 2),
      drag: (move) => show(Math.min(timeAt(press), timeAt(move)), Math.max(timeAt(press), timeAt(move))),
    };
  });
}
