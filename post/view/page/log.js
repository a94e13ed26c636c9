// The event log: a line for each hook, as `swtrace dump` has them. Only those in sight are elements.
import { Kind, firstFrom, holdsIntervals, isOfThread, readColumns, rowAt, rows, spared, texts, threads, trace } from "./data.js";
import { byId, element, inputById } from "./dom.js";
import { commandOf, counted, grouped, rangeOptions, seconds } from "./format.js";
import { isSingle, itemAt, wholeOf } from "./items.js";
import { goTo } from "./search.js";
import { announce, follow, measure, reveal, selection, state, whole } from "./state.js";
import { scrollToChosen } from "./timeline.js";
import { threadTracks } from "./tracks.js";

const LINE_HEIGHT = 21;
/** Browsers cut off taller elements. */
const TALLEST = 8e6;

function readLog() {
  const columns = readColumns("log", ["time", "cpu", "thread", "threadName", "name", "details", "file", "line"]);
  for (let i = 1; i < columns.time.length; i++) columns.time[i] += columns.time[i - 1];
  return columns;
}

/** @type {ReturnType<typeof readLog> | undefined} */
let decodedLog;
const logColumns = () => decodedLog ??= readLog();
/** The events that pass the filter, and their times. */
let listed = new Uint32Array(), listedTimes = new Float64Array(), listedFor = "";
/** @type {number | undefined} */
let scrolledFor;

/** The line that the keys move from, as an index into `listed`. */
let currentLine = -1;
/**
 * What "Only the selection" narrows to. A line that is chosen from the log does not change it.
 * @type {ReturnType<typeof selection>}
 */
let logRange;
/** @type {typeof state.chosen} */
let chosenByLog;

/** @param {{from: number, to: number}} range */
function sayWhatLogLacks(range) {
  const lacks = trace.logEnd && range.to >= trace.logEnd && !spared.some(({ from, to }) => from <= range.from && to >= range.to);
  byId("log-note").hidden = !lacks;
  if (!lacks) return;
  byId("log-note").replaceChildren(`From ${seconds(trace.logEnd)} s on, this page has the log only around the slowest intervals. For all of it: `,
    element("code", commandOf(`dump ${rangeOptions({ from: Math.max(range.from, trace.logEnd), to: range.to })}`)));
}

function filterLog() {
  if (state.range || !state.chosen || state.chosen !== chosenByLog) logRange = state.range || !state.track ? selection() : logRange;
  const log = logColumns(), range = inputById("within").checked ? logRange : undefined;
  sayWhatLogLacks(logRange ?? whole);
  const words = inputById("filter").value.toLowerCase().split(/\s+/).filter((word) => word && word !== "-");
  const query = JSON.stringify([words, range]);
  if (query === listedFor) return;
  listedFor = query;
  const first = range ? firstFrom(log.time, range.from) : 0, last = range ? firstFrom(log.time, range.to + 1) : log.time.length;
  listed = new Uint32Array(last - first).map((_, i) => first + i);
  if (range?.thread !== undefined) listed = listed.filter((i) => log.thread[i] - 1 === range.thread);
  const path = range?.path;
  if (path) listed = listed.filter((i) => path.some(({ thread, from, to }) => log.thread[i] - 1 === thread && log.time[i] >= from && log.time[i] <= to));
  for (const word of words) {
    const unwanted = word.startsWith("-"), part = word.slice(Number(unwanted));
    const [, path, line] = /^(.+):(\d+)$/.exec(part) ?? [];
    const inText = texts.map((text) => text.toLowerCase().includes(part));
    const inThread = threads.map(({ tid }) => String(tid).includes(part));
    listed = listed.filter((i) => unwanted !== Boolean(
      inText[log.name[i]] || inText[log.details[i]] || inText[log.file[i]] || inText[log.threadName[i]] || inThread[log.thread[i] - 1]
      || (log.line[i] === Number(line) && texts[log.file[i]].toLowerCase().endsWith(path))));
  }
  listedTimes = new Float64Array(listed).map((i) => log.time[i]);
  scrolledFor = undefined;
  currentLine = -1;
  byId("log-count").textContent = (listed.length < log.time.length ? `${grouped(listed.length)} of ` : "") + counted(log.time.length, "event");
  byId("log-extent").style.height = `${Math.min(TALLEST, listed.length * LINE_HEIGHT)}px`;
  byId("log-scroller").scrollTop = 0;
}

/** How many lines fit, and how far the list scrolls for each. */
function logScale() {
  const { clientHeight, scrollHeight } = byId("log-scroller"), fit = Math.floor(clientHeight / LINE_HEIGHT);
  return { fit, step: (scrollHeight - clientHeight) / Math.max(1, listed.length - fit) || LINE_HEIGHT };
}

/**
 * The event at that time, or the interval that begins or ends then.
 * @param {number} thread
 * @param {number} time
 */
function itemOfHook(thread, time) {
  const own = rows.filter((row) => holdsIntervals(row) && (isOfThread(row) ? row.owner === thread : row.owner === threads[thread].pid));
  const begun = itemAt([rowAt(Kind.EVENT, thread), rowAt(Kind.SAMPLE, thread), ...own], time, ({ row, index }) => isSingle(row, index) || wholeOf({ row, index }).row !== row);
  const ended = own.map((row) => ({ row, index: firstFrom(row.end, time) })).find(({ row, index }) => row.end[index] === time && !row.flags[index]);
  return begun ? wholeOf(begun) : ended;
}

/**
 * @param {number} at in `listed`
 * @param {boolean} measures
 */
function chooseLine(at, measures) {
  const log = logColumns(), i = listed[at], time = log.time[i], name = texts[log.name[i]], thread = log.thread[i] - 1;
  currentLine = at;
  if (measures) {
    measure(time, name);
  } else {
    const item = chosenByLog = thread < 0 ? undefined : itemOfHook(thread, time);
    goTo(item, false);
    Object.assign(state, { cursor: time, cursorName: name, chosen: item, track: item ? undefined : threadTracks.get(thread) });
    scrollToChosen();
    announce("selection");
  }
  scrolledFor = state.cursor;
  reveal(time);
}

/** @param {number} at in `listed` */
function logLine(at) {
  const log = logColumns(), i = listed[at], time = log.time[i], file = texts[log.file[i]], range = selection();
  const thread = log.thread[i] ? `${texts[log.threadName[i]] || "thread"} ${threads[log.thread[i] - 1].tid}` : "";
  const cells = [seconds(time), String(log.cpu[i]), thread, texts[log.name[i]], texts[log.details[i]], file && `${file}:${log.line[i]}`];
  const line = element("div.line", ...cells.map((text) => Object.assign(element("span", text), { title: text })));
  if (file) line.children[5].textContent = cells[5].slice(file.lastIndexOf("/") + 1);
  line.classList.toggle("current", time === state.cursor);
  line.classList.toggle("selected", range !== undefined && time >= range.from && time <= range.to);
  line.addEventListener("click", (event) => chooseLine(at, event.shiftKey));
  return line;
}

/** @param {KeyboardEvent} event */
function pressInLog(event) {
  const scroller = byId("log-scroller"), { fit, step } = logScale(), first = Math.round(scroller.scrollTop / step);
  const way = { ArrowDown: 1, ArrowUp: -1 }[event.key], at = currentLine < 0 ? first : currentLine + (way ?? 0);
  if (!way || !(at in listed)) return;
  event.preventDefault();
  chooseLine(at, event.shiftKey);
  scroller.scrollTop = Math.min(at, Math.max(first, at - fit + 1)) * step;
}

function drawLog() {
  if (byId("log").hidden) return;
  filterLog();
  const scroller = byId("log-scroller"), { fit, step } = logScale();
  if (state.cursor !== undefined && state.cursor !== scrolledFor) scroller.scrollTop = (firstFrom(listedTimes, state.cursor) - 2) * step;
  scrolledFor = state.cursor;
  const first = Math.round(scroller.scrollTop / step);
  byId("lines").replaceChildren(...Array.from(listed.subarray(first, first + fit), (_, i) => logLine(first + i)));
}

/**
 * A spreadsheet takes a cell that starts with =, +, - or @ for a formula, and where the list
 * separator is a semicolon it starts a cell after one. Both are guarded as in `swtrace dump`.
 * @param {string} text
 */
const csvCell = (text) => `"${text.replace(/(^|;)(?=[ "]*[=+\-@])/g, (start) => (start ? "\\x3b" : "'")).replaceAll('"', '""')}"`;

function saveLog() {
  const log = logColumns();
  const lines = Array.from(listed, (i) => {
    const thread = threads[log.thread[i] - 1];
    const cells = [log.threadName[i], log.name[i], log.details[i], log.file[i]].map((text) => csvCell(texts[text]));
    return `${[seconds(log.time[i]), log.cpu[i], thread?.pid, thread?.tid, ...cells, log.line[i] || ""].join(",")}\n`;
  });
  const href = URL.createObjectURL(new Blob(["seconds,cpu,pid,tid,thread,name,details,file,line\n", lines.join("")], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "swtrace-events.csv" }).click();
  URL.revokeObjectURL(href);
}

export function startLog() {
  follow(["selection", "layout"], drawLog);
  byId("log-scroller").addEventListener("scroll", drawLog);
  byId("log-scroller").addEventListener("keydown", pressInLog);
  byId("filter").addEventListener("input", drawLog);
  byId("within").addEventListener("input", drawLog);
  byId("save").addEventListener("click", saveLog);
}
