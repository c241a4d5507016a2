// Giving labels and taking them back. Each outcome names the moment that the gateway really changed.

import { ask } from "./api.js";
import { gatewayTime, isAnswering } from "./connection.js";
import { button, colourOf, dot, element } from "./dom.js";
import { announce, known } from "./known.js";
import { agreed, say, sayUntilNext } from "./messages.js";
import { between, count, duration, listed, moment, period, sentence, target } from "./words.js";

const DOUBLE_PRESS_MS = 700;
let latest = { key: null, until: 0 };
let queue = Promise.resolve();

const model = () => ({ model: known.status.model });
const named = (label) => `“${target(label, known.status, 7)}”`;
const total = (runs) => runs.reduce((sum, run) => sum + run.frames, 0);
const kinds = (runs) => listed([...new Set(runs.map((run) => named(run.label)))]);
const inspect = ({ from, to }) => ask("range", { ...model(), from, to });
const send = (label) => ask("label", model(), label);

// Class buttons, or a field for a number.
export function labelChoices(onChoice) {
  const { task, classes, unit } = known.status;
  if (task === "watch") return element("div", "buttons", button("", () => onChoice("normal"), "This was normal"));
  if (task !== "estimate") {
    return element("div", "buttons", ...classes.map((name) => button("", () => onChoice(name), dot(colourOf(name, known.status)), name)));
  }
  const prompt = unit ? `Value in ${unit}` : "Value";
  const field = Object.assign(element("input", ""), { name: "number", required: true, placeholder: prompt, ariaLabel: prompt });
  const onsubmit = (event) => {
    event.preventDefault();
    onChoice(event.target.elements.number.value);
  };
  return Object.assign(element("form", "buttons", field, element("button", "", "Save label")), { onsubmit });
}

// `frame` has an id and a time. Without one, the label is about the moment of the press, and the
// gateway refuses it if that has passed by the time that it arrives.
export function labelMoment(label, frame) {
  const [sent, expected] = [gatewayTime(), !frame && known.status.prediction?.range];
  act(["moment", label, frame?.id], "Not saved", frame && moment(frame.time), async () => {
    const answer = await ask("label", { ...model(), sent }, { label, id: frame?.id });
    report(answer, { surprise: expected && surprise(answer.label, { low: expected[0], high: expected[1] }) });
  });
}

// A slipped decimal point is easily missed.
function surprise(number, expected) {
  const width = expected.high - expected.low;
  return (number < expected.low - width || number > expected.high + width) && ` That is far from the ${between(expected)} that it expected.`;
}

export const labelRange = (label, range) =>
  act(["range", label, range], "Not saved", period(range), async () => {
    const whole = await inspect(range);
    if (!whole.frames || !whole.has_readings) throw Object.assign(new Error(), { status: 422, reason: whole.reason ?? "no_evidence" });
    const found = whole.partly_too_old ? await inspect(whole) : whole;
    const replaced = found.labels.filter((run) => String(run.label) !== label);
    const warnings = [
      whole.partly_too_old && `Part of this is too old. ${howFarBack()} That leaves ${period(found)}.`,
      replaced.length && `This replaces ${found.has_more_labels ? "at least " : ""}${count(total(replaced), "moment")} labelled ${kinds(replaced)}.`,
    ].filter(Boolean);
    const question = `Label ${period(found)} as ${named(label)}?`;
    if (warnings.length && !(await agreed([question, ...warnings], replaced.length ? "Replace" : "Save"))) return;
    const answer = await send({ label, from: found.from, to: found.to });
    report(answer, { isPartial: whole.partly_too_old });
  });

// For an entry of the list, or the answer to a label. The gateway brings back what it replaced.
export const undoLabel = (run) =>
  act(["undo", run.seqs], "Not undone", period(run), async () => {
    const { from: oldest = Infinity } = await inspect(run);
    const canReturn = run.from >= oldest;
    if (!canReturn && !(await agreed([`Undo ${named(run.label)} at ${period(run)}?`, "It is too old to be put back."], "Undo"))) return;
    const { withdrawn, restored } = await ask("undo", model(), { seqs: run.seqs });
    if (!withdrawn) return say("", `${named(run.label)} at ${period(run)} has been changed or removed since.`);
    const text = restored ? `Undone: ${period(run)} is labelled as it was before.` : removed([run], run, withdrawn);
    say("good", text, canReturn && puttingBack([run], run));
  });

export const removeLabels = (range) =>
  act(["remove", range], "Not removed", period(range), async () => {
    const { labels, has_more_labels: hasMore, from: oldest = Infinity } = await inspect(range);
    if (!labels.length) return say("", `There is no label at ${period(range)}.`);
    const what = `${hasMore ? "at least " : ""}${count(total(labels), "moment")} labelled ${kinds(labels)}`;
    const canReturn = !hasMore && labels.at(-1).from >= oldest;
    const question = [`Remove the labels of ${period(range)}?`, `That is ${what}.${canReturn ? "" : " They cannot be put back."}`];
    if (!(await agreed(question, "Remove"))) return;
    const { withdrawn } = await ask("withdraw", model(), { from: range.from, to: range.to });
    say("good", removed(labels, range, withdrawn), canReturn && puttingBack(labels, range));
  });

export const acceptSensor = (sensor) =>
  act(["accept", sensor], "Not accepted", null, async () => {
    const { version } = await ask("accept", model(), { sensor });
    say("good", `The readings of ${sensor} are believed from ${moment(Date.now() / 1000)} on.`, undoAccepting(version));
  });

const removed = (runs, range, frames) => `Removed ${kinds(runs)} from ${period(range)}, ${count(frames, "moment")}. The model unlearns it.`;

function puttingBack(runs, range) {
  const run = () =>
    act(["put back", range], "Not put back", period(range), async () => {
      for (const { label, from, to } of runs.toReversed()) await send({ label, from, to });
      say("good", `Put back: ${kinds(runs)} at ${period(range)}.`);
    });
  return { name: "Put back", run };
}

function report(answer, { isPartial, surprise }) {
  if (!answer.stored) return say("warn", "Not saved yet: the disk is slow or full. The gateway keeps trying.");
  const when = period(answer);
  if (known.status.task === "watch") {
    if (!answer.changed) return say("", `Nothing has changed: ${when} had no alarm, or counts as normal already.`);
    return say("good", `Saved: what happened at ${when} counts as normal.`, undoAccepting(answer.version));
  }
  if (!answer.changed) return say("", `${when} has the label ${named(answer.label)}, as before.`);
  const text = `${isPartial ? "Saved in part" : "Saved"}: ${when} is ${named(answer.label)}${answer.changed > 1 ? `, ${count(answer.changed, "moment")}` : ""}.`;
  say(isPartial || surprise ? "warn" : "good", text + (surprise || ""), { name: "Undo", run: () => undoLabel(answer) });
}

function undoAccepting(version) {
  const run = () =>
    act(["unaccept", version], "Not undone", null, async () => {
      await ask("unaccept", model(), { version });
      say("good", "Undone: what counts as normal is as it was before.");
    });
  return { name: "Undo", run };
}

// Changes are made one after another, and a double press makes one.
function act(about, failure, when, work) {
  const key = JSON.stringify(about);
  if (key === latest.key && performance.now() < latest.until) return;
  if (!isAnswering()) return say("bad", `${failure}: the gateway does not answer.`);
  const own = (latest = { key, until: Infinity });
  const began = performance.now();
  sayUntilNext("", "Working…");
  queue = queue.then(work).catch((error) => {
    say("bad", error.status ? `${failure}. ${whyNot(error, when)}` : "The gateway did not answer. Check the list of labels once it does.");
  });
  queue.then(() => {
    own.until = began + DOUBLE_PRESS_MS;
    announce("labels");
  });
}

const howFarBack = () => `Labels can go back ${duration(known.status.label_window)}, as far as readings are kept.`;

// The gateway's own explanations are for programs: they use its time zone and its settings' names.
function whyNot({ reason, message }, when) {
  const reasons = {
    too_old: `There are no readings left from ${when}. ${howFarBack()}`,
    no_frame: when ? `No readings were stored at ${when}.` : "There have been no readings lately. Choose a time on the timeline instead.",
    no_evidence: `No sensor ${when ? `had a reading at ${when}` : "has a fresh reading"}, so there is nothing to learn from.`,
    unknown_age: "The gateway or its readings were held up, so it cannot tell which moment you meant. Press again, or choose that time on the timeline.",
  };
  return reasons[reason] ?? sentence(message).replaceAll("`", "");
}
