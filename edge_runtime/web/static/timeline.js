// The timeline, and choosing a range on it. The two time fields hold the chosen range.

import { byId, classColour, dot, element, fill, note } from "./dom.js";
import { count, moment, percent } from "./words.js";

const TICKS = 5;
let shown = null;
let dragStart = null;

export const chosenRange = () => ["from", "to"].map((id) => new Date(byId(id).value).getTime() / 1000);

export function showTimeline(timeline, classes) {
  if (dragStart !== null) return;
  shown = timeline;
  const { predictions, outages, more_outages: more } = timeline;
  if (!predictions.length) return fill("timeline", note("There were no predictions in this time."));
  const answers = [...new Set(predictions.map((run) => run[2]))].sort((a, b) => a - b);
  const answerShapes = answers.map((answer) =>
    shape(predictions.filter((run) => run[2] === answer), { fill: classColour(answer) }),
  );
  const outageRows = outages.flatMap(({ sensor, share, runs }) => [
    rowName(sensor, `${percent(share)} out`),
    strip(`${sensor} had no reading ${percent(share)} of the time`, "", [shape(runs, { class: "outage" })]),
  ]);
  const key = (colour, text) => element("span", "", dot(colour), text);
  fill(
    "timeline",
    element("div", "chart", rowName("Prediction"), strip("Predictions over time", "tall", answerShapes), ...outageRows, axis()),
    element(
      "div",
      "legend note",
      ...answers.map((answer) => key(classColour(answer), classes[answer] ?? "no answer")),
      outages.length ? key("var(--bad)", "sensor had no reading") : element("span", "", "No sensor outage seen."),
      more && element("span", "", `${count(more, "more sensor")} had fewer outages.`),
    ),
  );
  markRange();
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function shape(runs, attributes) {
  return svg("path", { d: runs.map(([first, length]) => `M${first} 0h${length}v1h-${length}z`).join(""), ...attributes });
}

function strip(description, className, shapes) {
  const box = { viewBox: `0 0 ${shown.columns} 1`, preserveAspectRatio: "none" };
  const chosen = svg("rect", { class: "chosen", height: 1, width: 0 });
  return svg("svg", { ...box, class: className, role: "img", "aria-label": description }, ...shapes, chosen);
}

function rowName(name, detail) {
  return element("div", "name", element("span", "", name), element("span", "note", detail));
}

function axis() {
  const seconds = shown.end - shown.start;
  const times = Array.from({ length: TICKS }, (_, at) => shown.start + (seconds * at) / (TICKS - 1));
  return element("div", "axis note", ...times.map((time) => element("span", "", moment(time, seconds < 900))));
}

function markRange() {
  if (!shown) return;
  const [from, to] = chosenRange().map((time) => ((time - shown.start) / (shown.end - shown.start)) * shown.columns);
  for (const mark of document.querySelectorAll(".chosen")) {
    mark.setAttribute("x", from || 0);
    mark.setAttribute("width", to > from ? to - from : 0);
  }
}

function timeAt(event) {
  const box = document.querySelector(".chart svg").getBoundingClientRect();
  const share = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  return shown.start + share * (shown.end - shown.start);
}

function setField(id, time) {
  const offset = new Date(time * 1000).getTimezoneOffset() * 60;
  byId(id).value = new Date((time - offset) * 1000).toISOString().slice(0, 19);
}

byId("timeline").addEventListener("pointerdown", (event) => {
  if (event.button === 0 && event.target.closest("svg")) dragStart = timeAt(event);
});
addEventListener("pointermove", (event) => {
  if (dragStart === null) return;
  setField("from", Math.min(dragStart, timeAt(event)));
  setField("to", Math.ceil(Math.max(dragStart, timeAt(event))));
  markRange();
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (dragStart = null));
byId("range").addEventListener("input", markRange);
