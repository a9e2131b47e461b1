// What the other scripts share. They are joined into one module, and users' text enters the page only as text nodes.

const data = JSON.parse(document.getElementById("report-data").textContent);
const state = { model: 0, viewed: null };
const UNDEFINED = "–";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const currentModel = () => data.models[state.model];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

const asScore = (value, digits = 3) => (Number.isFinite(value) ? value.toFixed(digits) : UNDEFINED);
const asCount = (value) => value.toLocaleString("en");
const counted = (number, noun, plural = `${noun}s`) => `${asCount(number)} ${number === 1 ? noun : plural}`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/** Makes an element. An attribute whose value is a function listens for the event of that name. */
function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const pathThrough = (points) => points.map(([x, y], at) => `${at ? "L" : "M"}${x} ${y}`).join("");

/** The counts and shares of some classes together, at one of the slider's steps. */
function countsAt(step, classes) {
  const model = currentModel();
  const [tp, fp] = [model.tp, model.fp].map((counts) => sum(classes.map((at) => counts[at][step])));
  const objects = sum(classes.map((at) => data.classes[at].objects));
  const shares = { precision: tp / (tp + fp), recall: tp / objects, f1: (2 * tp) / (tp + fp + objects) };
  return { tp, fp, fn: objects - tp, ...shares };
}

/** Writes counts into the elements that ask for them with `data-count`. */
function showCounts(root, counts) {
  for (const element of all("[data-count]", root)) {
    const key = element.dataset.count;
    element.textContent = ["tp", "fp", "fn"].includes(key) ? asCount(counts[key]) : asScore(counts[key]);
    element.dataset.value = Number.isFinite(counts[key]) ? counts[key] : "";
  }
}
