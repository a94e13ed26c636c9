// The figures of `swtrace stats`, with each name's share of the selection beside them.
import { Flag, Kind, firstFrom, holdsIntervals, intervalRows, origins, names, texts } from "./data.js";
import { byId, element, swatch } from "./dom.js";
import { duration, grouped } from "./format.js";
import { goTo } from "./search.js";
import { follow, state } from "./state.js";
import { colorOf } from "./theme.js";

const MOST_NAMES = 500;
const TIMES = /** @type {const} */ (["total", "self", "min", "p50", "p99", "max"]);
/** @type {"text" | "selected" | "count" | "open" | typeof TIMES[number]} */
let sortKey = "total";

/**
 * How many intervals of each name touch the range.
 * @param {NonNullable<typeof state.range>} range
 */
function countSelected({ from, to, thread }) {
  const counts = new Uint32Array(names.length);
  for (const row of intervalRows) {
    if (thread !== undefined && (row.kind !== Kind.NEST || row.owner !== thread)) continue;
    for (let i = firstFrom(row.end, from + 1); row.start[i] < to; i++) {
      if (!(row.flags[i] & Flag.SUMMARY)) counts[origins[row.key[i]].name]++;
    }
  }
  return counts;
}

/** @param {number} name */
function longestOf(name) {
  let item, longest = -1;
  for (const row of intervalRows) {
    for (let index = 0; index < row.key.length; index++) {
      if (origins[row.key[index]].name !== name || row.flags[index] & Flag.SUMMARY) continue;
      // One with an unseen end is taken only if there is no other.
      const time = row.flags[index] ? 0 : row.end[index] - row.start[index];
      if (time > longest) [item, longest] = [{ row, index }, time];
    }
  }
  return item;
}

/**
 * @param {typeof sortKey} key
 * @param {string} title
 */
function heading(key, title = key) {
  const cell = element("th", title);
  if (key === sortKey) cell.ariaSort = key === "text" ? "ascending" : "descending";
  cell.addEventListener("click", () => {
    sortKey = key;
    drawStatistics();
  });
  return cell;
}

function drawStatistics() {
  const panel = byId("statistics"), { range, chosen, matches } = state;
  if (panel.hidden) return;
  const counts = range && countSelected(range);
  const found = matches && new Set(origins.filter((_, origin) => matches[origin]).map((origin) => origin.name));
  const entries = names.map((name, id) => ({ ...name, id, selected: counts?.[id] ?? 0 }))
    .filter(({ count, open, id }) => (count || open) && (!found || found.has(id)))
    .sort((a, b) => (sortKey === "text" ? texts[a.text].localeCompare(texts[b.text]) : b[sortKey] - a[sortKey] || b.count - a.count));
  if (!entries.length) {
    panel.replaceChildren(element("p.advice", found ? "No name matches the search."
      : "There are no intervals to count. Add markers from swtrace.h, or record with --function, --usdt or -e syscall."));
    return;
  }
  const anyOpen = entries.some((entry) => entry.open);
  const current = chosen && holdsIntervals(chosen.row) ? origins[chosen.row.key[chosen.index]].name : -1;
  const lines = entries.slice(0, MOST_NAMES).map((entry) => {
    const cells = [
      ...counts ? [entry.selected ? grouped(entry.selected) : ""] : [], grouped(entry.count),
      ...TIMES.map((key) => (entry.timed ? duration(entry[key]) : "")), ...anyOpen ? [entry.open ? grouped(entry.open) : ""] : [],
    ];
    const name = element("td", swatch(colorOf(entry.id)), texts[entry.text], " ", element("span.faint", entry.kind === entry.text ? "" : texts[entry.kind]));
    const line = element(entry.id === current ? "tr.current" : "tr", name, ...cells.map((text) => element("td", text)));
    name.title = texts[entry.text];
    line.addEventListener("click", () => goTo(longestOf(entry.id)));
    return line;
  });
  const headings = [heading("text", "name"), ...counts ? [heading("selected")] : [], heading("count"),
    ...TIMES.map((key) => heading(key)), ...anyOpen ? [heading("open")] : []];
  panel.replaceChildren(element("table", element("thead", element("tr", ...headings)), element("tbody", ...lines)));
  if (entries.length > MOST_NAMES) panel.append(element("p.advice", `${grouped(entries.length - MOST_NAMES)} more names: search, or sort by another column.`));
}

export function startStatistics() {
  follow(["selection", "search", "layout"], drawStatistics);
}
