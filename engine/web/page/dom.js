// Making elements. Text only ever goes in as text nodes, so that no name or log line can become markup.
"use strict";

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | boolean | EventListener>} Attributes */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * `tone` names one of the style sheet's colours, and a function is a listener.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "tone") element.style.setProperty("--tone", `var(--${value})`);
    else element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

let isUpdating = false;

/**
 * Runs what shows news from the server, as against the answer to a click.
 * @param {() => void} work
 */
function asUpdate(work) {
  isUpdating = true;
  try {
    work();
  } finally {
    isUpdating = false;
  }
}

/**
 * Replaces an element's content unless it is the same, and gives the focus back to the child with the same
 * `data-key`. So a live update disturbs neither the keyboard nor a selection.
 * @param {Element} parent @param {Child[]} children
 */
function show(parent, ...children) {
  const selection = getSelection();
  // Text that is being copied stays until it is let go.
  if (isUpdating && selection && !selection.isCollapsed && selection.containsNode(parent, true)) return;
  const draft = html("div", {}, ...children);
  const old = parent.childNodes;
  if (old.length === draft.childNodes.length && [...draft.childNodes].every((node, i) => node.isEqualNode(old[i])))
    return;
  const key = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren(...draft.childNodes);
  if (!key) return;
  /** @type {HTMLElement | null} */ (parent.querySelector(`[data-key="${CSS.escape(key)}"]`))?.focus({
    preventScroll: true,
  });
}

/**
 * One of stint's messages, whose commands stand between backticks.
 * @param {string} text
 */
const message = (text) =>
  html("span", {}, ...text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", {}, part) : inLocalTime(part))));

/** @param {string} tone */
const swatch = (tone) => html("span", { class: "swatch", tone });

/** @param {string} tone @param {string} text */
const pill = (tone, text) => html("span", { class: "pill", tone }, swatch(tone), text);

/** @param {[tone: string, text: string][]} entries */
const legend = (entries) => entries.map(([tone, text]) => html("span", {}, swatch(tone), text));

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Clears a canvas and sizes it, for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} height
 */
function blankCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * The room that rows' labels need.
 * @param {string[]} labels
 */
const labelWidth = (labels) =>
  Math.min(170, 14 + 6.6 * labels.reduce((most, label) => Math.max(most, label.length), 0)) | 0;

/**
 * Shows text beside a point of the window, or hides it.
 * @param {string} text
 */
function showTip(text, x = 0, y = 0) {
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + tip.offsetHeight + 20 > innerHeight ? y - tip.offsetHeight - 12 : y + 16}px`;
}
