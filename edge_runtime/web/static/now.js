// The present answer, an alarm, and what a new user should do next.

import { badge, button, colourOf, dot, element, fill, item, link, note, rangeBar, strong, withCode } from "./dom.js";
import { known } from "./known.js";
import { labelChoices, labelMoment } from "./labelling.js";
import { isWorking } from "./sensors.js";
import { showButton } from "./timeline.js";
import { HOW, between, duration, guess, listed, moment, percent, period, reading, sentence, target } from "./words.js";

const HELD_BY = {
  label: " A label holds the answer above until the sensors change.",
  hold_time: " The answer above stays until its hold time is over.",
  outage: " The answer above stays, since only missing sensors make the difference.",
};

export function stateOf(place) {
  const { state } = place;
  return typeof state === "number" ? [target(state, place, 6)] : [dot(colourOf(state, place)), state ?? "No answer yet"];
}

export function showNow() {
  const { status } = known;
  fill("state", ...stateOf(status));
  fill("latest", ...latest(status));
  fill("label-now", labelChoices((label) => labelMoment(label)));
  fill("alarms", ...(status.alarms.length ? status.alarms.map(alarmRow) : [note("There has been none.")]));
  const [title, ...text] = nextStep(status) ?? [];
  fill("next-step", title && element("h2", "", title), title && element("p", "", ...text));
}

function latest(status) {
  const { prediction, task } = status;
  if (!prediction) return [note("Waiting for the first readings.")];
  const when = `${duration(status.time - prediction.time)} ago`;
  if (prediction.label === null) {
    if (!status.can_answer) return [note(`It has not learned enough to answer. Checked ${when}.`)];
    const isOutdated = prediction.model_version !== status.model_version;
    return [note(isOutdated ? "It has just learned, and answers with the next readings." : `${sentence(prediction.reason)} Checked ${when}.`)];
  }
  if (task === "watch") return watching(status, when);
  const unfamiliar = prediction.unfamiliar && " These readings are unlike any that were labelled, so a label would help.";
  if (task === "estimate") {
    const range = { value: prediction.label, low: prediction.range[0], high: prediction.range[1] };
    return [rangeBar(range), note(`Latest estimate: ${guess(prediction.label, prediction.range, status)}, with a 90% range of ${between(range)}, ${when}.`, unfamiliar), heldNumber(status)];
  }
  const sure = percent(Math.max(...prediction.probabilities));
  const steady = prediction.label !== status.state && (HELD_BY[status.state_held_by] ?? " The answer above changes once that has held for a while.");
  return [note(`Latest prediction: ${prediction.label}, ${sure} sure, ${when}.`, unfamiliar, steady)];
}

function heldNumber({ state, prediction }) {
  const run = known.labels?.labels.find(({ label }) => label === state);
  const [low, high] = prediction.range;
  const text = run && `The value above is the label of ${moment(run.to)}, and no estimate. It stays until a few readings in a row say otherwise.`;
  return (state < low || state > high) && text && element("p", "note warn", text);
}

function watching(status, when) {
  if (status.warm_up < 1) return [note(`The warm-up is ${percent(status.warm_up)} done. Checked ${when}.`)];
  const suspects = status.suspects.map((name) => status.sensors.find((sensor) => sensor.name === name)).filter(Boolean);
  const accept = button("main", () => labelMoment("normal"), "This is normal");
  return [
    note(`Score ${status.score.toFixed(2)}; an alarm starts above 1. Checked ${when}.`),
    ...suspects.slice(0, 5).map(({ name, suspect, value, estimate }) =>
      element("div", "suspect", element("p", "", ...departure(name, suspect, estimate), ` It reads ${reading(value)}.`), estimate && rangeBar(estimate, value)),
    ),
    suspects.length > 5 && note(`And ${suspects.length - 5} more, under Sensors.`),
    status.state === "alarm" && element("div", "buttons", accept, note("Press it if nothing is wrong. Readings like these then raise no alarm.")),
  ];
}

const departure = (name, how, estimate) => [strong(name), ` ${HOW[how]}${estimate ? `: expected ${between(estimate)}` : ""}.`];

function alarmRow(alarm, at) {
  const read = (name) => typeof alarm.readings[name] === "number" && ` It read ${reading(alarm.readings[name])}.`;
  const causes = alarm.suspects.slice(0, 3).map((name) => note(...departure(name, alarm.how[name], alarm.estimates?.[name]), read(name)));
  const [range, isOngoing] = [{ from: alarm.time, to: alarm.last_time }, at === 0 && known.status.is_alarm];
  const marks = [isOngoing && badge("Ongoing", "bad"), " ", alarm.accepted && badge("Accepted as normal", "good")];
  const title = element("p", "", strong(isOngoing ? `Since ${moment(alarm.time)}` : period(range)), " ", ...marks);
  const canAccept = !alarm.accepted && alarm.time > known.status.time - known.status.label_window;
  const accept = canAccept && button("quiet", () => labelMoment("normal", alarm), "This was normal");
  const show = showButton(range, alarm.suspects);
  return item(alarm.id, element("div", "beside", element("div", "", title, ...causes), show, accept));
}

function nextStep(status) {
  const { task, classes, learner, sensors } = status;
  if (!status.connected) return null; // the header says so
  const inputs = sensors.filter((sensor) => !sensor.gives_labels);
  if (!inputs.some(isWorking)) {
    const isNew = !status.model_version && !status.warm_up && !inputs.some((sensor) => sensor.received);
    return isNew ? ["First, get readings", "No sensor has one. ", link("#sensors", "Sensors"), " says why, for each."] : null;
  }
  if (task === "watch") {
    return status.warm_up < 1 && ["It is learning what is normal", `That is ${percent(status.warm_up)} done. Let everything run as usual; no alarm is raised until then.`] || null;
  }
  const taught = known.labels?.taught;
  if (!taught) return null;
  const untaught = classes.filter((name) => !taught.includes(name));
  const wanted = listed(untaught.map((name) => `“${name}”`), "disjunction");
  const how = "When that is true, press its button under Now. Or drag across a time when it was, on the timeline.";
  if (status.can_answer) return untaught.length && taught.length && status.labels_stored < 50 ? [`Now teach it ${wanted}`, how] : null;
  if (!status.labels_stored) {
    return ["Now teach it", task === "estimate" ? "Type the true value under Now, as you measure it. It estimates from the first one, and gets better with each." : "Press the button for what is true right now. It answers once it has seen two of them."];
  }
  if (task === "classify" && classes.length - untaught.length < 2) return [`Now teach it ${wanted}`, `It needs a second answer to choose from. ${how}`];
  if (status.share?.role === "follower") return ["It is waiting for its learner", "Another gateway learns these labels, and sends the model back."];
  if (["idle", "running"].includes(learner.state)) return ["It is learning", "The first answer comes within about a minute."];
  return ["It has labels, and cannot learn them here", ...withCode(`See Learning, below. \`edge-runtime train CONFIG ${status.model_option}\` learns them by hand.`)];
}
