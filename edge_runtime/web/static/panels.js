// The parts of the page that only show things.

import { bar, classColour, dot, element, fill, note, setBadge } from "./dom.js";
import { HEALTH, LEARNER, VERDICTS, count, doubt, duration, moment, percent, reading, sentence } from "./words.js";

const RARE = 0.05; // so few unreadable messages are not worth a line

export function showStatus(status) {
  setBadge("connection", ...(status.connected ? ["Connected", "good"] : ["No broker", "bad"]));
  showProblems(status.problems);
  showNow(status);
  showQuality(status.quality);
  showSensors(status.sensors);
  showLearning(status);
  fill("about", `Gateway ${status.gateway} · edge-runtime ${status.software}`);
}

export function showProblems(problems) {
  fill("problems", ...problems.map((problem) => element("p", "problem", problem)));
}

const HELD_BY = {
  label: " A label holds the answer above until the sensors change.",
  hold_time: " The answer above stays until its hold time is over.",
  outage: " The answer above stays, since only missing sensors make the difference.",
};

function showNow({ state, state_held_by: heldBy, classes, prediction, time, task, unit, score, suspects, warm_up: warmUp }) {
  fill("state", ...(typeof state === "number" ? [`${reading(state)} ${unit}`] : [dot(classColour(classes.indexOf(state))), state ?? "No answer yet"]));
  if (!prediction) return fill("latest", "Waiting for the first readings.");
  const when = `${duration(time - prediction.time)} ago`;
  if (prediction.label === null) return fill("latest", `${sentence(prediction.reason)}. Checked ${when}.`);
  if (task === "watch") {
    const named = suspects.length ? ` Suspects: ${suspects.join(", ")}.` : "";
    const judged = `Score ${score.toFixed(2)}; an alarm starts above 1.${named}`;
    return fill("latest", `${warmUp < 1 ? `The warm-up is ${percent(warmUp)} done.` : judged} Checked ${when}.`);
  }
  const unfamiliar = prediction.unfamiliar ? " These readings are unlike any that were labelled, so a label would help." : "";
  if (task === "estimate") {
    const range = prediction.range.map(reading).join(" to ");
    return fill("latest", `Latest estimate: ${reading(prediction.label)}, with a 90% range of ${range}, ${when}.${unfamiliar}`);
  }
  const sure = percent(Math.max(...prediction.probabilities));
  const steady = prediction.label === state ? "" : HELD_BY[heldBy] ?? " The answer above changes once that has held for a while.";
  fill("latest", `Latest prediction: ${prediction.label}, ${sure} sure, ${when}.${unfamiliar}${steady}`);
}

function showQuality(quality) {
  setBadge("verdict", ...(VERDICTS[quality?.verdict ?? "unknown"] ?? [quality.verdict]));
  if (!quality?.labels) {
    return fill("quality", note("Each label that you give also checks a prediction. None has been checked yet."));
  }
  if ("error" in quality) return showErrors(quality);
  const row = (name, share, className) => bar(name, share, percent(share), className);
  const caught = Object.entries(quality.classes)
    .filter(([, scores]) => scores.labels)
    .map(([name, scores]) => `${name} ${percent(scores.recall)} of ${scores.labels.toLocaleString()}`);
  fill(
    "quality",
    row(element("strong", "", "This model"), quality.accuracy),
    row("Its sensors alone", quality.sensors_alone, "plain"),
    row("Always the commonest label", quality.baselines.majority, "plain"),
    row("Repeating the last label", quality.baselines.last_label, "plain"),
    note(`${quality.explanation} Checked on the last ${count(quality.labels, "labelled prediction")}.`),
    note(`Recognised: ${caught.join(", ")}.`),
  );
}

function showErrors({ error, sensors_alone: alone, baselines, explanation, labels }) {
  const most = Math.max(error, alone, baselines.mean, baselines.last_label) || 1;
  const row = (name, size, className) => bar(name, size / most, reading(Number(size.toPrecision(2))), className);
  fill(
    "quality",
    row(element("strong", "", "This model"), error),
    row("Its sensors alone", alone, "plain"),
    row("Always the labels' mean", baselines.mean, "plain"),
    row("Repeating the last label", baselines.last_label, "plain"),
    note(`How far off each is on average, so less is better. ${explanation} Checked on the last ${count(labels, "labelled prediction")}.`),
  );
}

function showSensors(sensors) {
  const working = sensors.filter((sensor) => ["ok", "late"].includes(sensor.health) && !sensor.suspect).length;
  setBadge("sensor-count", `${working} of ${sensors.length} ${sensors.some((each) => each.suspect) ? "as expected" : "working"}`, working < sensors.length ? "warn" : "good");
  fill("sensors", ...sensors.flatMap(sensorRows));
}

function sensorRows(sensor) {
  const [word, tone, meaning] = HEALTH[sensor.health] ?? [sensor.health, "warn", ""];
  const cells = [
    Object.assign(element("td", "", sensor.name), { title: sensor.topic }),
    element("td", tone === "bad" ? "note" : "", reading(sensor.value)),
    element("td", "age", sensor.age === null ? "–" : duration(sensor.age)),
    element("td", "", Object.assign(element("span", `badge ${tone}`, word), { title: meaning })),
  ];
  let detail = sensor.received ? doubt(sensor) : `Listening on ${sensor.topic}`;
  if (sensor.health === "rejected" || sensor.rejected > RARE * sensor.received) {
    detail = `${count(sensor.rejected, "unreadable message")}. The last: ${sensor.rejection}`;
  }
  const below = Object.assign(element("td", "detail note", detail), { colSpan: cells.length });
  return [element("tr", "", ...cells), detail && element("tr", "", below)];
}

function showLearning(status) {
  const { learner, labels_stored: stored, labels_learned: learned } = status;
  const refused = Object.values(status.labels_refused).reduce((sum, each) => sum + each, 0);
  fill(
    "learning",
    element("p", "", `${count(stored, "labelled moment")} stored, ${learned.toLocaleString()} learned.`),
    note(LEARNER[learner.state] ?? learner.state),
    learner.failures && note(`It has failed ${count(learner.failures, "time")}, last because ${learner.last_failure}`),
    refused && note(`${count(refused, "label")} could not be used. The last: ${status.last_refusal}`),
  );
}

export function showInfluence({ sensors, frames, too_wide: tooWide }, { task }) {
  if (tooWide) return fill("influence", note("This model has too many sensors to weigh here. Run edge-runtime explain."));
  if (!frames) return fill("influence", note("This shows once the model has learned something and has readings."));
  const isNumber = task === "estimate";
  const most = Math.max(sensors[0].influence, isNumber ? Number.MIN_VALUE : 0.02);
  fill(
    "influence",
    ...sensors.map(({ name, influence }) => bar(name, influence / most, isNumber ? reading(Number(influence.toPrecision(2))) : (100 * influence).toFixed(1))),
    note(
      `${isNumber ? "How far the value moves" : "How many percentage points its certainty changes"} when a sensor is left out, on average over ` +
        `${count(frames, "moment")} of the timeline. Sensors that can stand in for each other both score low.`,
    ),
  );
}

export function showVersions({ versions }, inUse) {
  const origins = { learned: "Learned", imported: "Imported" };
  const rows = versions.map(({ version, time, origin, restores }) =>
    element(
      "tr",
      "",
      element("td", "", `${version} `, version === inUse && element("span", "badge good", "in use")),
      element("td", "", origins[origin] ?? (restores ? `Back to version ${restores}` : "Rolled back")),
      element("td", "note age", moment(time)),
    ),
  );
  fill("versions", ...(rows.length ? rows : [element("tr", "", element("td", "detail note", "None yet."))]));
}
