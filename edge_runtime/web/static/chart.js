// Drawing the timeline: one uPlot for each row, all with the same time axis.

import { button, byId, colourOf, element, styled } from "./dom.js";
import { doubts, known } from "./known.js";
import { dateOf, moment, reading, target } from "./words.js";

const AXIS_WIDTH = 54;
const MARGIN = 10;
const LETTER_WIDTH = 7;
const MARK_WIDTH = 20;
const DAY = 86400;
// Seconds between ticks. uPlot's own leap from 1 to 5 minutes, which leaves a phone a single tick.
const TICK_STEPS = [...[1, 60].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((step) => step * unit)), ...[1, 2, 3, 6, 12].map((hours) => hours * 3600), ...[1, 2, 4, 7, 15, 30, 60, 90, 180, 365].map((days) => days * DAY)];
const FONT = "12px system-ui, sans-serif";
const chart = byId("timeline");
let rows = [];
let drawnFor = null;
let timeline = null;

const themed = (name) => getComputedStyle(chart).getPropertyValue(`--${name}`).trim();
const endOf = (at) => Math.min(timeline.until[at], timeline.times[at + 1] ?? timeline.end);
const sensorNamed = (name) => timeline.sensors.find((sensor) => sensor.name === name);

export function drawChart(answer, onRemove) {
  timeline = answer;
  const shape = JSON.stringify([answer.sensors.map(({ name, categories }) => [name, categories]), known.status.task, chart.clientWidth, themed("text")]);
  if (shape !== drawnFor) build(onRemove);
  drawnFor = shape;
  for (const row of rows) {
    row.plot.setData(row.data?.() ?? [[answer.start, answer.end]]);
    row.marksLayer.replaceChildren(...sideBySide(row.marks?.() ?? [], row.box.clientWidth - AXIS_WIDTH - MARGIN));
  }
}

// Shows each row's value at that time, or without a time the last that is in view.
export function readAt(time, endsNow) {
  const at = timeline.times.findLastIndex((each) => each <= (time ?? timeline.end));
  const isStored = at >= 0 && (time ?? timeline.end) <= timeline.until[at];
  for (const row of rows) row.readout.textContent = (isStored && row.read?.(at)) || "";
  rows[0].readout.textContent = time === null && endsNow ? "Latest" : moment(time ?? timeline.end, time ?? timeline.end);
  chart.classList.toggle("has-cursor", time !== null);
  if (time !== null) chart.style.setProperty("--cursor", placeOf(time));
}

function build(onRemove) {
  for (const row of rows) row.plot.destroy();
  const { task } = known.status;
  const answers = task === "estimate" ? [estimateRow()] : [lane(task === "watch" ? "State" : "Prediction", "predictions", 26, unsureMarks)];
  if (task === "classify") answers.push(lane("Labels", "labels", 20, doubtMarks));
  rows = [{ title: "", height: 26, options: {} }, ...answers, ...timeline.sensors.map(sensorRow)];
  for (const row of rows) {
    const remove = row.isSensor && Object.assign(button("quiet", () => onRemove(row.title), "✕"), { ariaLabel: `Hide ${row.title}` });
    row.readout = element("span", "readout");
    row.box = styled(element("div", "plot"), { height: `${row.height}px` });
    row.node = element("div", row.data ? "row tall" : "row", element("div", "name", element("div", "", element("span", "", row.title), row.readout), remove), row.box);
  }
  chart.replaceChildren(...rows.map((row) => row.node));
  for (const row of rows) {
    row.plot = new uPlot(options(row), [[]], row.box);
    row.plot.over.append((row.marksLayer = element("div", "")));
  }
}

function options(row) {
  const isAxis = row === rows[0];
  const plain = { stroke: themed("faint"), font: FONT, ticks: { show: false }, grid: { show: false } };
  const grid = { show: Boolean(row.data), stroke: themed("line"), width: 1 };
  const time = { ...plain, side: 0, incrs: TICK_STEPS, space: (_plot, _axis, start, end, width) => (((end - start) * 66) / width <= 30 ? 84 : 66), size: isAxis ? 24 : 0, gap: 3, grid, values: isAxis ? timeLabels : () => [] };
  return {
    width: row.box.clientWidth,
    height: row.height,
    padding: [row.data ? 8 : 0, MARGIN, row.data ? 8 : 0, 0],
    cursor: { show: false },
    select: { show: false },
    legend: { show: false },
    scales: { x: { range: () => [timeline.start, timeline.end] }, y: row.scale ?? valueScale },
    axes: [time, { ...plain, size: AXIS_WIDTH, gap: 4, ...valueAxis, ...row.axis }],
    series: [{}, ...(row.series ?? [])],
    hooks: { drawAxes: row.paint ? [row.paint] : [] },
  };
}

function timeLabels(plot, ticks, _axis, _space, step) {
  return ticks.map((tick) => {
    const date = dateOf(tick);
    const isMidnight = !date.getHours() && !date.getMinutes() && !date.getSeconds();
    const second = step < 60 ? "2-digit" : undefined;
    const text = date.toLocaleString([], isMidnight ? { month: "short", day: "numeric" } : { hour: "numeric", minute: "2-digit", second });
    const room = ((timeline.end - tick) / (timeline.end - timeline.start)) * (plot.width - AXIS_WIDTH - MARGIN) + MARGIN;
    return room > (text.length * LETTER_WIDTH) / 2 ? text : "";
  });
}

// A row is too low for a full scale, so it names its least and its greatest value.
const valueScale = { range: (_, least, most) => (least === null ? [0, 1] : least === most ? [least - 1, most + 1] : [least, most]) };
const valueAxis = {
  splits: (plot, _, least, most) => (plot.data.slice(1).flat().some((value) => value !== null) ? [least, most] : []),
  values: (_, ends) => {
    const digits = [3, 4, 5].find((each) => reading(ends[0], each) !== reading(ends[1], each)) ?? 6;
    const labels = ends.map((end) => reading(end, digits));
    return labels.every((label) => label.length * LETTER_WIDTH < AXIS_WIDTH) ? labels : ends.map((end) => end.toExponential(1));
  },
};

// A band is at least `least` pixels wide, so that a single moment shows at any zoom.
function band(plot, from, to, colour, least = 1) {
  const { left, top, width, height } = plot.bbox;
  if (to < timeline.start || from > timeline.end) return;
  const [start, stop] = [from, to].map((time) => Math.round(Math.min(left + width, Math.max(left, plot.valToPos(time, "x", true)))));
  const wide = Math.max(stop - start, least * devicePixelRatio);
  plot.ctx.save();
  plot.ctx.fillStyle = colour;
  plot.ctx.fillRect(Math.min(start, left + width - wide), top, wide, height);
  plot.ctx.restore();
}

function lane(title, column, height, marks) {
  const isLabels = column === "labels";
  function paint(plot) {
    band(plot, timeline.start, timeline.end, themed("track"));
    timeline[column].forEach((name, at) => {
      if (name !== null || !isLabels) band(plot, timeline.times[at], endOf(at), colourOf(name, known.status));
    });
    // The longest first: a short label inside a long one may lie between two samples.
    const runs = isLabels ? [...(known.labels?.labels ?? [])].sort((a, b) => b.frames - a.frames) : [];
    for (const run of runs) band(plot, run.from, run.to, colourOf(run.label, known.status), 3);
  }
  return { title, height, paint, marks, read: (at) => timeline[column][at] ?? (isLabels ? "none" : "no answer") };
}

// A value holds until the next frame, and where none came the line breaks. `dots` are not held.
function stepped(line, dots = []) {
  const points = timeline.times.flatMap((time, at) => {
    const held = [[time, line[at], dots[at]], [endOf(at), line[at]]];
    return timeline.until[at] < timeline.times[at + 1] ? [...held, [endOf(at)]] : held;
  });
  return [0, 1, 2].map((place) => points.map((point) => point[place] ?? null));
}

const line = () => ({ stroke: themed("accent"), width: 1.5, points: { show: false } });

function estimateRow() {
  const dots = { paths: () => null, stroke: themed("label"), points: { show: true, size: 6, fill: themed("label") } };
  const numbers = (column) => column.map((value) => (typeof value === "number" ? value : null));
  const read = (at) => (timeline.labels[at] === null ? target(timeline.predictions[at], known.status) : `${reading(timeline.predictions[at], 3)}, label ${reading(timeline.labels[at])}`);
  const data = () => stepped(numbers(timeline.predictions), numbers(timeline.labels));
  return { title: "Estimate", height: 110, series: [line(), dots], data, read, marks: () => [...unsureMarks(), ...doubtMarks()] };
}

function sensorRow({ name, categories }) {
  const values = () => sensorNamed(name).values;
  const paint = (plot) => values().forEach((value, at) => value === null && band(plot, timeline.times[at], endOf(at), themed("outage")));
  const read = (at) => (values()[at] === null ? "no reading" : (categories[values()[at]] ?? reading(values()[at])));
  const row = { title: name, isSensor: true, height: 62, series: [line()], data: () => stepped(values()), paint, read };
  if (!categories.length) return row;
  const axis = { splits: () => [0, categories.length - 1], values: (_, ticks) => ticks.map((tick) => categories[tick].slice(0, 7)) };
  return { ...row, axis, scale: { range: () => [-0.1, categories.length - 0.9] } };
}

const placeOf = (time) => `${(100 * (time - timeline.start)) / (timeline.end - timeline.start)}%`;

// Marks that would cover each other move apart, and a tick stays at the time of each.
function sideBySide(marks, width) {
  const shown = marks.filter(({ time }) => time >= timeline.start && time <= timeline.end).sort((a, b) => a.time - b.time);
  let left = -Infinity;
  return shown.flatMap(({ time, text, className = "" }, at) => {
    const wanted = (width * (time - timeline.start)) / (timeline.end - timeline.start);
    left = Math.max(0, Math.min(Math.max(wanted, left + MARK_WIDTH), width - MARK_WIDTH * (shown.length - 1 - at)));
    return [styled(element("span", "tick"), { left: placeOf(time) }), styled(element("span", `mark ${className}`, text), { left: `${left}px` })];
  });
}

const unsureMarks = () => known.uncertain?.frames.map((frame, at) => ({ time: frame.time, text: `${at + 1}` })) ?? [];
const doubtMarks = () => doubts().map(({ from, to }) => ({ time: (from + to) / 2, text: "!", className: "doubt" }));
