// Finds intervals by name, and steps through them in time order.
import { Flag, firstFrom, intervalRows, originText, origins } from "./data.js";
import { byId, inputById } from "./dom.js";
import { grouped, itemName } from "./format.js";
import { announce, choose, showSelection, state } from "./state.js";
import { scrollToChosen } from "./timeline.js";

/**
 * Chooses the item and brings it into view.
 * @param {import("./data.js").Item | undefined} item
 */
export function goTo(item) {
  if (!item) return;
  choose(item, itemName(item));
  showSelection();
  scrollToChosen();
}

/**
 * @param {import("./data.js").Row} row
 * @param {number} index
 */
const isMatch = (row, index) => state.matches?.[row.key[index]] && !(row.flags[index] & Flag.SUMMARY);

/**
 * The nearest match after `time`, or before it. Matches that start together go in the rows' order.
 * @param {number} time
 * @param {number} step 1 or -1
 */
function matchFrom(time, step) {
  const current = intervalRows.findIndex((row) => row === state.chosen?.row);
  /** @type {import("./data.js").Item | undefined} */
  let best;
  intervalRows.forEach((row, position) => {
    let index = firstFrom(row.start, position < current ? time + 1 : time) - Number(step < 0);
    if (state.chosen?.row === row && row.start[state.chosen.index] === time) index = state.chosen.index + step;
    while (index >= 0 && index < row.key.length && !isMatch(row, index)) index += step;
    const lead = best ? step * (best.row.start[best.index] - row.start[index]) : 1;
    if (index in row.key && (lead > 0 || (lead === 0 && step < 0))) best = { row, index };
  });
  return best;
}

export function startSearch() {
  const field = inputById("search");
  field.addEventListener("input", () => {
    const wanted = field.value.trim().toLowerCase();
    state.matches = wanted ? origins.map((_, origin) => originText(origin).toLowerCase().includes(wanted)) : undefined;
    let count = 0;
    for (const row of intervalRows) for (let i = 0; i < row.key.length; i++) if (isMatch(row, i)) count++;
    byId("found").textContent = wanted && `${grouped(count)} found`;
    announce("search");
  });
  field.addEventListener("keydown", (event) => {
    const step = event.shiftKey ? -1 : 1, edge = -step * Infinity;
    if (event.key === "Enter") goTo(matchFrom(state.cursor ?? edge, step) ?? matchFrom(edge, step));
    if (event.key === "Escape") field.blur();
  });
}
