// Elements. Traced text enters the document only here, and only as text nodes.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @param {string} selector a tag, perhaps with classes: "p.faint"
 * @param {...(Node | string)} children
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/** @param {string} color */
export function swatch(color) {
  const made = element("span.swatch");
  made.style.background = color;
  return made;
}

/**
 * Sizes a canvas to its element, and gives a context that draws in CSS pixels.
 * @param {HTMLElement} node
 */
export function prepareCanvas(node) {
  const canvas = /** @type {HTMLCanvasElement} */ (node);
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.textBaseline = "middle";
  pen.font = "11px system-ui, sans-serif";
  return pen;
}

/**
 * Follows a press of the main button until it is released.
 * @param {HTMLElement} target
 * @param {(press: PointerEvent) => {drag?: (move: PointerEvent) => void, click?: () => void}} begin
 */
export function onPress(target, begin) {
  target.addEventListener("pointerdown", (press) => {
    if (press.button) return;
    const { drag, click } = begin(press);
    const over = new AbortController();
    let dragged = false;
    target.setPointerCapture(press.pointerId);
    target.addEventListener("pointermove", (move) => {
      dragged ||= Math.hypot(move.x - press.x, move.y - press.y) > 3;
      if (dragged) drag?.(move);
    }, over);
    target.addEventListener("pointerup", () => dragged || click?.(), over);
    target.addEventListener("lostpointercapture", () => over.abort(), over);
  });
}

/**
 * @param {string} selector
 * @param {() => void} act
 * @param {...(Node | string)} children
 */
export function button(selector, act, ...children) {
  const made = element(`button${selector}`, ...children);
  made.addEventListener("click", act);
  return made;
}

/**
 * Replaces the children, and gives the focus to the new one with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {Node[]} children
 */
export function refill(parent, children) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && parent.contains(focused) ? focused.dataset.key : undefined;
  parent.replaceChildren(...children);
  const heir = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * @param {HTMLElement} node
 * @param {string | number} key
 */
export function keyed(node, key) {
  node.dataset.key = String(key);
  return node;
}

/**
 * Lets a separator be dragged, or moved with two arrow keys.
 * @param {HTMLElement} target
 * @param {"x" | "y"} axis
 * @param {(position: number) => void} moveTo
 */
export function onResize(target, axis, moveTo) {
  onPress(target, () => ({ drag: (move) => moveTo(move[axis]) }));
  target.addEventListener("keydown", (event) => {
    const way = (axis === "x" ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"]).indexOf(event.key);
    if (way < 0) return;
    event.stopPropagation();
    moveTo(target.getBoundingClientRect()[axis] + (way ? 40 : -40));
  });
}

/**
 * @param {{x: number, y: number}} event
 * @param {string} text empty to hide the tip
 */
export function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.x + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.min(event.y + 16, innerHeight - tip.offsetHeight - 8)}px`;
}
