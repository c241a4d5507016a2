// What the timeline shows, and the controls around it.

import { drawChart, readAt } from "./chart.js";
import { button, byId, colourOf, dot, element, fill } from "./dom.js";
import { address, announce, byInfluence, doubts, known, remember } from "./known.js";
import { labelChoices, labelRange, removeLabels } from "./labelling.js";
import { say } from "./messages.js";
import { choose, chosenRange, isPressed, markRange, timeAt } from "./selection.js";
import { period } from "./words.js";

const SHORTEST = 10; // seconds
const DEFAULT_SENSORS = 5;
const MOST_SENSORS = 12;
const chart = byId("timeline");
let cursor = null;

// Either a `span` that follows the present, or `from` and `to`.
function view() {
  const query = address();
  const [from, to] = ["from", "to"].map((name) => Number(query.get(name) ?? NaN));
  if (from >= 0 && to > from) return { from, to };
  return { span: [...byId("span").options].some(({ value }) => value && value === query.get("span")) ? query.get("span") : "24h" };
}

const inputs = () => known.status.sensors.filter((sensor) => !sensor.gives_labels);

function shownSensors() {
  const { task, alarms } = known.status;
  const sensors = inputs();
  const chosen = address().getAll("sensor").filter((name) => sensors.some((sensor) => sensor.name === name));
  if (chosen.length) return chosen;
  const suspects = task === "watch" ? [...known.status.suspects, ...(alarms[0]?.suspects ?? [])] : [];
  const first = new Set([...suspects, ...byInfluence(sensors).map(({ name }) => name)]);
  return [...first].slice(0, sensors.length === DEFAULT_SENSORS + 1 ? undefined : DEFAULT_SENSORS).sort();
}

export const timelineQuery = () => ({ ...view(), sensor: shownSensors() });

function change(values) {
  remember(values);
  byId("span").value = view().span ?? "";
  announce("view");
}

// It stays within the stored past, unless that is not where it was sent.
function look(middle, length) {
  const now = known.status.time;
  const seconds = Math.max(length, SHORTEST);
  const to = Math.min(middle + seconds / 2, now);
  change({ span: [], from: Math.max(0, to - seconds).toFixed(3), to: to.toFixed(3) });
}

function move(shift, factor) {
  if (!known.timeline) return;
  const { from = known.timeline.start, to = known.timeline.end } = view();
  const chosen = chosenRange();
  const isAimed = factor < 1 && chosen && chosen.to >= from && chosen.from <= to;
  const middle = isAimed ? (chosen.from + chosen.to) / 2 : (from + to) / 2 + shift * (to - from);
  if (factor > 1 && (to - from) * factor > known.status.time - (known.timeline.oldest ?? from)) return change({ span: "all", from: [], to: [] });
  look(middle, (to - from) * factor);
}

// Zooms to a range with its surroundings, and chooses it.
export function showButton(range, sensors) {
  const show = () => {
    choose(range);
    cursor = null;
    if (sensors?.length) remember({ sensor: sensors.slice(0, MOST_SENSORS) });
    look((range.from + range.to) / 2, Math.max(3 * (range.to - range.from), 120 * (known.status.every ?? 30)));
    byId("timeline-card").scrollIntoView();
  };
  return button("quiet", show, "Show");
}

export function showTimeline() {
  const { timeline, status } = known;
  if (!timeline || !status || isPressed()) return;
  const names = timeline.sensors.map(({ name }) => name);
  drawChart(timeline, (name) => change({ sensor: names.filter((each) => each !== name) }));
  markRange(timeline);
  showCursor(cursor);
  showLegend(timeline, status);
  const others = inputs().filter(({ name }) => !names.includes(name));
  fill("add-sensor", new Option("Add a sensor…", ""), ...others.map(({ name }) => new Option(name, name)));
  byId("add-sensor").hidden = !others.length;
}

export function showRangeChoices() {
  fill("label-range", labelChoices((label) => withRange((range) => labelRange(label, range))));
}

function withRange(action) {
  const range = chosenRange();
  if (range) action(range);
  else say("warn", "First choose a time: click or drag on the timeline, or fill in From and a later To.");
}

function showCursor(time) {
  const { start, end, times } = known.timeline;
  const inView = (each) => (each !== null && each >= start && each <= end ? each : null);
  const chosen = chosenRange();
  cursor = inView(time);
  readAt(cursor ?? inView(chosen && chosen.from), "span" in view());
  const whole = period({ from: start, to: end });
  fill("shown", whole, !times.length && ": no readings are stored from this time.");
}

function showLegend(timeline, status) {
  const key = (sign, text) => element("span", "", sign, text);
  const seen = new Set([...timeline.predictions, ...timeline.labels]);
  const answers =
    status.task === "estimate"
      ? [key(dot("var(--accent)"), "estimate"), key(dot("var(--label)"), "label")]
      : [...status.classes, null].filter((name) => seen.has(name) && (name || timeline.predictions.includes(null))).map((name) => key(dot(colourOf(name, status)), name ?? "no answer"));
  fill(
    "legend",
    ...answers,
    timeline.sensors.some(({ values }) => values.includes(null)) && key(dot("var(--outage)"), "no reading"),
    known.uncertain?.frames.length && key(element("span", "mark", "1"), " least sure"),
    doubts().length && key(element("span", "mark doubt", "!"), " contradicted"),
  );
}

byId("span").value = view().span ?? "";
byId("span").onchange = (event) => change({ span: event.target.value, from: [], to: [] });
byId("earlier").onclick = () => move(-0.5, 1);
byId("later").onclick = () => move(0.5, 1);
byId("zoom-in").onclick = () => move(0, 1 / 3);
byId("zoom-out").onclick = () => move(0, 3);
byId("zoom-to-range").onclick = () => withRange(({ from, to }) => look((from + to) / 2, 1.2 * (to - from)));
byId("remove-range").onclick = () => withRange(removeLabels);
byId("clear-range").onclick = () => {
  choose(null);
  if (known.timeline) showCursor(null);
};
byId("add-sensor").onchange = (event) => {
  change({ sensor: [...shownSensors(), event.target.value].slice(-MOST_SENSORS) });
  event.target.value = "";
};
for (const type of ["pointermove", "pointerdown"]) {
  chart.addEventListener(type, (event) => event.target.closest(".u-over") && showCursor(timeAt(event)));
}
chart.addEventListener("pointerleave", (event) => known.timeline && event.pointerType === "mouse" && showCursor(null));
addEventListener("resize", showTimeline);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showTimeline);
