// A table that sorts by any column, either way, and whose rows can be chosen.
import { button, element, keyed } from "./dom.js";
import { grouped } from "./format.js";

const MOST_ROWS = 500;

/**
 * @template Entry
 * @typedef {{title: string, value: (entry: Entry) => number | string, cell: (entry: Entry) => (Node | string)[]}} Column
 */
/** @typedef {{title: string, descending: boolean}} Order */

/**
 * The first column names the entries. `order` is changed when a heading is pressed.
 * @template Entry
 * @param {object} table
 * @param {Column<Entry>[]} table.columns
 * @param {Entry[]} table.entries
 * @param {Order} table.order
 * @param {() => void} table.redraw
 * @param {(entry: Entry) => void} table.choose
 * @param {(entry: Entry) => boolean} [table.isCurrent]
 */
export function sortedTable({ columns, entries, order, redraw, choose, isCurrent }) {
  const { value } = columns.find((column) => column.title === order.title) ?? columns[0];
  const sorted = entries.map((entry) => ({ entry, key: value(entry) }))
    .sort((a, b) => (order.descending ? -1 : 1) * (a.key < b.key ? -1 : Number(a.key > b.key)));
  const headings = columns.map(({ title }, at) => {
    const cell = element("th", keyed(button("", () => {
      Object.assign(order, { title, descending: title === order.title ? !order.descending : at > 0 });
      redraw();
    }, title), `by ${title}`));
    if (title === order.title) cell.ariaSort = order.descending ? "descending" : "ascending";
    return cell;
  });
  const lines = sorted.slice(0, MOST_ROWS).map(({ entry }) => {
    const title = String(columns[0].value(entry)), first = Object.assign(element("td", keyed(element("button", ...columns[0].cell(entry)), title)), { title });
    const line = element(isCurrent?.(entry) ? "tr.current" : "tr", first, ...columns.slice(1).map(({ cell }) => element("td", ...cell(entry))));
    line.addEventListener("click", () => choose(entry));
    return line;
  });
  return [
    element("table", element("thead", element("tr", ...headings)), element("tbody", ...lines)),
    ...sorted.length > MOST_ROWS ? [element("p.advice", `${grouped(sorted.length - MOST_ROWS)} more: search, or sort by another column.`)] : [],
  ];
}
