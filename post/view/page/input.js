// Mouse and keyboard on the timeline.
import { Kind, firstFrom } from "./data.js";
import { byId, onPress, showTip } from "./dom.js";
import { itemDuration, itemName, itemRemarks } from "./format.js";
import { announce, choose, measure, pan, point, show, showSelection, state, whole, zoom } from "./state.js";
import { toggleTheme } from "./theme.js";
import { GUTTER, RULER, plotOf } from "./timeline.js";
import { tracks } from "./tracks.js";

/** How many pixels a click may miss by. */
const REACH = 4;

/**
 * @param {import("./data.js").Row} row
 * @param {number} time
 * @param {number} reach
 */
function nearest(row, time, reach) {
  const next = firstFrom(row.end, time);
  if (row.kind === Kind.COUNTER) return row.start[next] - time < reach ? next : next - 1;
  const after = (row.start[next] ?? Infinity) - time, before = time - (row.end[next - 1] ?? -Infinity);
  return Math.min(after, before) > reach ? -1 : after <= before ? next : next - 1;
}

/**
 * What is under the pointer.
 * @param {MouseEvent} event
 */
function locate(event) {
  const canvas = byId("timeline"), { scale } = plotOf(canvas, state);
  const y = event.y - canvas.getBoundingClientRect().top - RULER, depth = y + byId("scroller").scrollTop;
  const time = Math.round(Math.max(state.from, Math.min(state.to, state.from + (event.x - GUTTER) / scale)));
  const holds = (/** @type {{top: number, height: number}} */ band) => y >= 0 && depth >= band.top && depth < band.top + band.height;
  const track = tracks.find(holds), strip = track?.strips.find(holds), inGutter = event.x < GUTTER;
  const index = strip && !inGutter ? nearest(strip.row, time, REACH / scale) : -1;
  const item = strip && index >= 0 ? strip.source?.(index) ?? { row: strip.row, index } : undefined;
  return { time, scale, track, strip, item, inGutter, inRuler: y < 0 };
}

/** @param {PointerEvent} press */
function pressTimeline(press) {
  const { time, scale, track, item, inGutter, inRuler } = locate(press);
  const scroller = byId("scroller"), { scrollTop } = scroller, { from, to } = state;
  return {
    click() {
      if (inGutter) {
        if (track?.foldable) track.folded = !track.folded;
        announce("layout");
      } else if (press.shiftKey) measure(item ? item.row.start[item.index] : time, item && itemName(item));
      else if (item) choose(item, itemName(item));
      else point(time);
    },
    drag(/** @type {PointerEvent} */ move) {
      if (press.shiftKey || inRuler) {
        point(time);
        measure(locate(move).time);
      } else {
        show(from + (press.x - move.x) / scale, to + (press.x - move.x) / scale);
        scroller.scrollTop = scrollTop + press.y - move.y;
      }
    },
  };
}

/** @param {WheelEvent} event */
function turnWheel(event) {
  const { time, scale, inGutter } = locate(event), unit = event.deltaMode ? 30 : 1;
  event.preventDefault();
  if (inGutter) byId("scroller").scrollTop += event.deltaY * unit;
  else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan((event.deltaX || event.deltaY) * unit / scale);
  else zoom(2 ** (event.deltaY * unit / 240), time);
}

/** @param {PointerEvent} event */
function hover(event) {
  const { track, strip, item, inGutter } = locate(event);
  const lines = item ? [itemName(item), itemDuration(item), ...itemRemarks(item)] : inGutter ? [strip?.title ?? track?.title] : [];
  byId("timeline").style.cursor = item || (inGutter && track?.foldable) ? "pointer" : "";
  showTip(event, event.buttons ? "" : lines.filter(Boolean).join("\n"));
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) return;
  const { from, to, cursor = NaN } = state, anchor = cursor >= from && cursor <= to ? cursor : (from + to) / 2;
  /** @type {[string[], () => void][]} */
  const actions = [
    [["w", "+", "="], () => zoom(2 / 3, anchor)],
    [["s", "-"], () => zoom(3 / 2, anchor)],
    [["a", "arrowleft"], () => pan((from - to) / 8)],
    [["d", "arrowright"], () => pan((to - from) / 8)],
    [["arrowup"], () => byId("scroller").scrollBy(0, -60)],
    [["arrowdown"], () => byId("scroller").scrollBy(0, 60)],
    [["0", "home"], () => show(whole.from, whole.to)],
    [["f"], showSelection],
    [["t"], toggleTheme],
    [["/"], () => byId("search").focus()],
    [["?"], () => byId("keys").togglePopover()],
    [["escape"], () => point(undefined)],
  ];
  const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
  if (!action || (event.target === byId("log-scroller") && /Up|Down|Home/.test(event.key))) return;
  if (event.key !== "Escape") event.preventDefault();
  action[1]();
}

export function startInput() {
  const canvas = byId("timeline");
  onPress(canvas, pressTimeline);
  canvas.addEventListener("dblclick", showSelection);
  canvas.addEventListener("wheel", turnWheel, { passive: false });
  canvas.addEventListener("pointermove", hover);
  canvas.addEventListener("pointerleave", (event) => showTip(event, ""));
  byId("scroller").addEventListener("scroll", () => announce("view"));
  addEventListener("keydown", pressKey);
}
