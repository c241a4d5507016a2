// The chosen range. It is kept in Unix seconds: a time on the clock can mean two moments.

import { byId, fill } from "./dom.js";
import { dateOf, period, zoneOffset } from "./words.js";

const DRAG_PIXELS = 8;
const ENDS = ["from", "to"];
const chart = byId("timeline");
let range = { from: null, to: null };
let shown = null; // the timeline
let press = null;

export const chosenRange = () => (range.from !== null && range.to !== null && range.from <= range.to ? { ...range } : null);
export const isPressed = () => press !== null;

export function choose(chosen) {
  range = { from: chosen?.from ?? null, to: chosen?.to ?? null };
  for (const end of ENDS) byId(end).value = range[end] === null ? "" : dateOf(range[end] - zoneOffset(range[end])).toISOString().slice(0, 19);
  markRange();
}

export function markRange(timeline = shown) {
  shown = timeline;
  const chosen = chosenRange();
  byId("chosen").hidden = !chosen;
  chart.classList.toggle("has-range", Boolean(chosen && shown && chosen.to >= shown.start && chosen.from <= shown.end));
  if (!chosen) return;
  fill("chosen-words", `Chosen: ${period(chosen)}`);
  for (const end of shown ? ENDS : []) chart.style.setProperty(`--${end}`, `${100 * clamp((chosen[end] - shown.start) / (shown.end - shown.start))}%`);
}

const clamp = (share) => Math.min(1, Math.max(0, share));

export function timeAt({ clientX }) {
  const box = chart.querySelector(".u-over").getBoundingClientRect();
  return shown.start + clamp((clientX - box.left) / box.width) * (shown.end - shown.start);
}

// The stored frame that stands at that time. A tap inside the chosen range only reads its values.
function chooseMoment(time) {
  const [at, chosen] = [shown.times.findLastIndex((each) => each <= time), chosenRange()];
  if (at < 0 || time > shown.until[at] || (chosen && chosen.from <= time && time <= chosen.to)) return;
  choose({ from: shown.times[at], to: shown.times[at] });
}

// Of the hour that comes twice, the one nearer to what was chosen or is shown.
function typedTime(end) {
  const first = new Date(byId(end).value).getTime() / 1000;
  if (Number.isNaN(first) || first < 0) return null;
  const second = first + zoneOffset(first + 7200) - zoneOffset(first);
  const near = range[end] ?? (shown ? (shown.start + shown.end) / 2 : first);
  const isTwice = second - zoneOffset(second) === first - zoneOffset(first);
  const time = isTwice && Math.abs(second - near) < Math.abs(first - near) ? second : first;
  return end === "to" ? time + 0.998 : time; // the whole of that second
}

for (const end of ENDS) {
  byId(end).oninput = () => {
    range[end] = typedTime(end);
    markRange();
  };
}

chart.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !event.target.closest(".u-over")) return;
  press = { x: event.clientX, y: event.clientY, time: timeAt(event), before: { ...range }, isDrag: false };
});

// A finger that moves up or down is scrolling, and chooses nothing.
addEventListener("pointermove", (event) => {
  if (!press) return;
  const [across, down] = [Math.abs(event.clientX - press.x), Math.abs(event.clientY - press.y)];
  press.isDrag ||= across > DRAG_PIXELS && (across > down || event.pointerType === "mouse");
  if (press.isDrag) choose({ from: Math.min(press.time, timeAt(event)), to: Math.max(press.time, timeAt(event)) });
});
addEventListener("pointerup", (event) => {
  const isClick = press && !press.isDrag && Math.abs(event.clientY - press.y) <= DRAG_PIXELS;
  if (isClick) chooseMoment(press.time);
  press = null;
});
addEventListener("pointercancel", () => {
  if (press?.isDrag) choose(press.before);
  press = null;
});
