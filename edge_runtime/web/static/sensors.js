// The sensors: what is wrong with each and what to do, which matter, and what stands in for them.

import { badge, bar, button, element, fill, note, rangeBar, setBadge, strong, withCode } from "./dom.js";
import { byInfluence, known } from "./known.js";
import { acceptSensor } from "./labelling.js";
import { HOW, between, count, duration, reading, roughly, sentence } from "./words.js";

const RARE = 0.05; // so few unreadable messages are not worth a line
const IMPORTANT = 0.5; // of the greatest influence
const TONES = ["bad", "warn", "good"];
const CHECK_DEVICE = "Check its power or battery, and its connection.";

export const isWorking = ({ health }) => ["ok", "late"].includes(health);

// For each health: a word, a tone, the cause and the next step.
const DIAGNOSES = {
  ok: (sensor) => (sensor.suspect ? ["Unusual", "warn", `It ${HOW[sensor.suspect]}.`, "Look at what it measures."] : ["OK", "good"]),
  late: () => ["Late", "warn", "It has been quiet for longer than usual, and its last reading is still used.", "If this lasts, check the device."],
  stuck: () => ["Stuck", "bad", "It keeps sending the same value.", "Check the probe, or restart the device."],
  lying: (sensor) => ["Implausible", "bad", `Going by the other sensors, it ${HOW[sensor.suspect] ?? "is wrong"}.`, "Check whether it was moved, replaced or damaged."],
  stale: (sensor) => {
    if (sensor.is_left_out) {
      const cause = `Messages still come on \`${sensor.topic}\`, but for ${duration(sensor.age)} none with ${sensor.looks_for}.`;
      return ["Left out", "bad", cause, "Check its probe. If an update has renamed it, `edge-runtime check` lists the nearest fields."];
    }
    return ["Silent", "bad", `No reading has come on \`${sensor.topic}\` for ${duration(sensor.age)}.`, `${CHECK_DEVICE} If it is sending, run \`edge-runtime check\`.`];
  },
  unconfirmed: () => ["Unconfirmed", "warn", "It may have changed while the gateway could not hear it.", "Wait for its next report, and set the device to retain its state."],
  offline: () => ["Offline", "bad", "The device, or its bridge, is reported to be offline.", CHECK_DEVICE],
  missing: () => ["No value", "bad", "The device answers, and says that it has no reading.", "Check the probe and its wiring."],
  retained: () => ["Not heard yet", "warn", "There is only an old message, of unknown age.", "Wait for its next report. If it reports changes only, set `on_change = true`."],
  rejected: (sensor) => {
    const [cause, mapAdvice] = sensor.rejection.split("; list words");
    const first = mapAdvice ? "If that is an error, check the device. If it is a normal state, such as open, give the sensor a `map`." : "Check the device, and the sensor's config.";
    return ["Unreadable", "bad", `Its last message could not be read: ${cause}.`, sensor.received ? "It has sent good readings before, so check the device." : first];
  },
  waiting: (sensor) => {
    if (!sensor.overheard) {
      return ["Not heard yet", "warn", `Nothing for it has come on \`${sensor.topic}\` since the gateway started.`, "If it should have, run `edge-runtime check`, which lists the nearest topics."];
    }
    const hints = (known.hints?.[sensor.name] ?? []).map(sentence).join(" ");
    return ["Not found", "warn", `Messages come on \`${sensor.topic}\`, but so far none with ${sensor.looks_for}. ${hints}`, "If it should have reported by now, correct the config and reload the gateway."];
  },
};

function diagnose(sensor) {
  const [word, tone, cause, step] = DIAGNOSES[sensor.health]?.(sensor) ?? [sensor.health, "warn"];
  if (!known.status.connected && ["stale", "late", "waiting", "unconfirmed"].includes(sensor.health)) {
    return { ...sensor, word, tone, cause: "The gateway cannot hear the broker.", step: "Check the broker first." };
  }
  return { ...sensor, word, tone, cause, step };
}

function isImportant({ name }) {
  const ranked = known.influence?.sensors ?? [];
  return ranked.some((each) => each.name === name && each.influence > IMPORTANT * ranked[0].influence);
}

export function showSensors() {
  const sensors = known.status.sensors.map(diagnose);
  const working = sensors.filter(isWorking).length;
  setBadge("sensor-count", `${working} of ${sensors.length} working`, working < sensors.length ? "warn" : "good");
  const troubled = byInfluence(sensors.filter(({ tone }) => tone !== "good")).sort((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
  fill("sensors", ...troubled.map(sensorRow), element("div", "scroll", ...sensors.filter(({ tone }) => tone === "good").map(sensorRow)));
  showEstimates(sensors);
  if (known.influence) showInfluence(sensors.filter((sensor) => !sensor.gives_labels));
}

function sensorRow(sensor) {
  const { name, value, age, word, tone, cause, step } = sensor;
  const head = element(
    "div",
    "sensor-head",
    element("span", "", name),
    element("span", `${typeof value === "number" ? "number" : ""} ${isWorking(sensor) ? "" : "note"}`, value !== null && reading(value)),
    element("span", "number note", age !== null && `${duration(age)} ago`),
    badge(word, tone),
  );
  const isOftenUnreadable = sensor.health !== "rejected" && sensor.rejected > RARE * sensor.received;
  return element(
    "div",
    "sensor",
    head,
    cause && note(...withCode(cause), " ", strong(...withCode(step))),
    !isWorking(sensor) && isImportant(sensor) && element("p", "note bad", "The answer depends on this sensor."),
    isOftenUnreadable && note(`${count(sensor.rejected, "unreadable message")}. The last: `, ...withCode(sensor.rejection)),
    ["stuck", "lying"].includes(sensor.health) && button("quiet", () => acceptSensor(name), "Its readings are right"),
  );
}

function showInfluence(sensors) {
  const { sensors: ranked, frames, too_wide: tooWide } = known.influence;
  if (tooWide) return fill("influence", note(...withCode(`This model has too many sensors to weigh here. Run \`edge-runtime explain\` with \`${known.status.model_option}\`.`)));
  if (!frames) return fill("influence", note("This shows once the model has learned something and has readings."));
  const isNumber = known.status.task === "estimate";
  const most = Math.max(ranked[0]?.influence ?? 0, isNumber ? Number.MIN_VALUE : 0.02);
  const influences = new Map(ranked.map(({ name, influence }) => [name, influence]));
  const bars = byInfluence(sensors).map((sensor) => {
    const influence = influences.get(sensor.name);
    const name = element("span", "", `${sensor.name} `, !isWorking(sensor) && badge(sensor.word, sensor.tone));
    if (influence === undefined) return bar(name, 0, "?");
    return bar(name, influence / most, isNumber ? reading(influence, 2) : (100 * influence).toFixed(1), isWorking(sensor) ? "" : "broken");
  });
  const measure = isNumber ? "How far the value moves" : "How many percentage points its certainty changes";
  fill("influence", ...bars, note(`${measure} when a working sensor is left out, on average over ${count(frames, "moment")}. Sensors that can stand in for each other both score low.`));
}

function showEstimates(sensors) {
  const rows = sensors.filter((sensor) => sensor.estimate || sensor.stand_in).map(estimateRow);
  const none = "When a sensor is missing or implausible, this shows what the others say it should read. That begins after the warm-up.";
  fill("estimates", ...(rows.length ? rows : [note(none)]));
}

function estimateRow(sensor) {
  const { name, estimate, value, stand_in: topic } = sensor;
  const hasReading = isWorking(sensor) || sensor.suspect;
  // A watch model passes on a reading that has jumped: the jump may be the failure that it watches for.
  const isPassedOn = isWorking(sensor) || (known.status.task === "watch" && ["high", "low"].includes(sensor.suspect));
  const published = isPassedOn ? `its reading, ${reading(value)}` : estimate ? "this estimate" : "nothing, since there is no estimate yet";
  return element(
    "div",
    "sensor",
    element("p", "", strong(name), estimate && ` should read about ${roughly(estimate.value, estimate)}, with a 90% range of ${between(estimate)}.`, estimate && hasReading && ` It reads ${reading(value)}.`),
    estimate && rangeBar(estimate, hasReading ? value : null),
    topic && note("Its stand-in, ", element("code", "", topic), `, carries ${published}.`),
  );
}
