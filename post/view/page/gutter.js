// The column of names beside the timeline, whose buttons fold, pin and hide tracks. Only those in sight are elements.
import { button, byId, element, inputById, keyed, onResize, refill, showTip } from "./dom.js";
import { announce, follow, state } from "./state.js";
import { RULER, tracksInSight } from "./timeline.js";
import { TITLE_HEIGHT, canFold, groupsAround, layout, tracks } from "./tracks.js";

/** @typedef {import("./tracks.js").Track} Track */

const INDENT = 10;
const LEAST_GUTTER = 140;
/** What the elements were made from. */
let gutterFor = "";

/**
 * @param {Track} track
 * @param {"folded" | "pinned" | "hidden"} property
 * @param {string} label
 * @param {...(Node | string)} children
 */
function toggleOf(track, property, label, ...children) {
  const made = keyed(button(`.${property}`, () => {
    track[property] = !track[property];
    announce("layout");
  }, ...children), `${track.id} ${property}`);
  made.ariaLabel = `${label} ${track.title} ${track.subtitle}`.trim();
  return made;
}

/** @param {{track: Track, y: number, clip: number}} placed */
function nameElement({ track, y, clip }) {
  const foldable = canFold(track), words = [element("b", track.title), element("span.faint", track.subtitle)];
  const fold = toggleOf(track, "folded", track.folded ? "Unfold" : "Fold", element("i", !foldable ? "" : track.folded ? "▸" : "▾"), ...words);
  const pin = toggleOf(track, "pinned", track.pinned ? "Unpin" : "Pin", track.pinned ? "unpin" : "pin");
  const line = element(track.pinned ? "div.name.is-pinned" : "div.name", fold, ...track.members.length ? [] : [pin], ...track.pinned ? [] : [toggleOf(track, "hidden", "Hide", "hide")]);
  if (foldable) fold.ariaExpanded = String(!track.folded);
  // The name of a tall track stays in sight while the track scrolls by.
  const top = Math.min(Math.max(y, clip), y + track.height - TITLE_HEIGHT - 4);
  Object.assign(line.style, {
    top: `${top - RULER + 2}px`, paddingLeft: `${track.pinned ? 0 : INDENT * groupsAround(track).length}px`,
    clipPath: `inset(${Math.max(0, clip - top - 2)}px 0 0)`,
  });
  line.addEventListener("pointermove", (event) => showTip(event, track.about));
  line.addEventListener("pointerleave", (event) => showTip(event, ""));
  return line;
}

function drawGutter() {
  const placed = tracksInSight(), hidden = tracks.filter((track) => track.hidden).length;
  const made = JSON.stringify([hidden, state.gutter, placed.map(({ track, y }) => [track.id, y, track.folded, track.pinned])]);
  if (made === gutterFor) return;
  gutterFor = made;
  refill(byId("names"), placed.map(nameElement));
  Object.assign(byId("unhide"), { hidden: !hidden, textContent: `Show ${hidden} hidden` });
  byId("fold-all").textContent = isAllFolded() ? "Unfold" : "Fold";
  byId("chart").style.setProperty("--gutter", `${state.gutter}px`);
}

const isAllFolded = () => tracks.every((track) => track.folded || track.group || !canFold(track));

export function startGutter() {
  follow(["view", "layout"], drawGutter);
  byId("track-filter").addEventListener("input", () => {
    layout.filter = inputById("track-filter").value.trim().toLowerCase();
    announce("layout");
  });
  byId("fold-all").addEventListener("click", () => {
    const folded = !isAllFolded();
    for (const track of tracks) track.folded = folded && canFold(track);
    announce("layout");
  });
  byId("unhide").addEventListener("click", () => {
    for (const track of tracks) track.hidden = false;
    announce("layout");
  });
  onResize(byId("widener"), "x", (x) => {
    state.gutter = Math.round(Math.max(LEAST_GUTTER, Math.min(innerWidth / 2, x)));
    announce("layout");
  });
}
