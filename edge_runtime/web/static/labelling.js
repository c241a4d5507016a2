// Giving labels and taking them back. Each outcome names the moment that the gateway really changed.

import { ask } from "./api.js";
import { isAnswering } from "./connection.js";
import { button, colourOf, dot, element } from "./dom.js";
import { announce, known } from "./known.js";
import { agreed, say } from "./messages.js";
import { count, duration, listed, moment, period, sentence, target } from "./words.js";

const DOUBLE_PRESS_MS = 700;
const saves = []; // this page's own, each with the labels that it replaced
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

// `frame` has an id and a time. Without one, the label is about the present.
export const labelMoment = (label, frame) =>
  act(["moment", label, frame?.id], "Not saved", frame && moment(frame.time), async () => {
    const runs = known.labels?.labels ?? [];
    const answer = await send({ label, id: frame?.id });
    const before = runs.find((run) => run.from <= answer.from && answer.to <= run.to && run.label !== answer.label);
    report(answer, before ? [{ ...answer, label: before.label }] : []);
  });

export const labelRange = (label, range) =>
  act(["range", label, range], "Not saved", period(range), async () => {
    const whole = await inspect(range);
    if (!whole.frames) throw Object.assign(new Error(), { status: 422, reason: whole.reason });
    const found = whole.partly_too_old ? await inspect(whole) : whole;
    const replaced = found.labels.filter((run) => String(run.label) !== label);
    const warnings = [
      whole.partly_too_old && `Part of this is too old. ${howFarBack()} That leaves ${period(found)}.`,
      replaced.length && `This replaces ${found.has_more_labels ? "at least " : ""}${count(total(replaced), "moment")} labelled ${kinds(replaced)}.`,
      found.has_more_labels && "There are too many labels here for Undo to bring them back.",
    ].filter(Boolean);
    const question = `Label ${period(found)} as ${named(label)}?`;
    if (warnings.length && !(await agreed([question, ...warnings], replaced.length ? "Replace" : "Save"))) return;
    const answer = await send({ label, from: found.from, to: found.to });
    report(answer, found.has_more_labels ? [] : found.labels, whole.partly_too_old);
  });

// For a run of the list, or a stretch of one. If this page saved it, what it replaced comes back.
export function undoLabel(run) {
  const save = saves.findLast((each) => each.label === run.label && each.from === run.from && each.to === run.to);
  return remove(run, run.label, save?.replaced ?? []);
}

export const removeLabels = (range) => remove(range, null, []);

export const acceptSensor = (sensor) =>
  act(["accept", sensor], "Not accepted", null, async () => {
    const { version } = await ask("accept", model(), { sensor });
    say("good", `The readings of ${sensor} are believed from ${moment(Date.now() / 1000)} on.`, undoAccepting(version));
  });

function remove(range, expected, earlier) {
  return act(["remove", range], "Not removed", period(range), async () => {
    const { labels, has_more_labels: hasMore, from: oldest = Infinity } = await inspect(range);
    if (!labels.length) return say("", `There is no label at ${period(range)}.`);
    const what = `${hasMore ? "at least " : ""}${count(total(labels), "moment")} labelled ${kinds(labels)}`;
    const canReturn = !hasMore && labels.at(-1).from >= oldest;
    const question = [`Remove the labels of ${period(range)}?`, `That is ${what}.${canReturn ? "" : " They cannot be put back."}`];
    if ((!canReturn || labels.some((run) => run.label !== expected)) && !(await agreed(question, "Remove"))) return;
    const { withdrawn } = await ask("withdraw", model(), { from: range.from, to: range.to });
    await restore(earlier);
    if (earlier.length) return say("good", `Undone: ${period(range)} is labelled as it was before.`);
    const putBack = () =>
      act(["put back", range], "Not put back", period(range), async () => {
        await restore(labels);
        say("good", `Put back: ${kinds(labels)} at ${period(range)}.`);
      });
    const text = `Removed ${kinds(labels)} from ${period(range)}, ${count(withdrawn, "moment")}. The model unlearns it.`;
    say("good", text, canReturn && { name: "Put back", run: putBack });
  });
}

async function restore(runs) {
  for (const { label, from, to } of runs.toReversed()) await send({ label, from, to });
}

function report(answer, replaced, isPartial) {
  if (!answer.stored) return say("warn", "Not saved yet: the disk is slow or full. The gateway keeps trying.");
  const when = period(answer);
  if (known.status.task === "watch") {
    if (!answer.changed) return say("", `There was no alarm at ${when}, so nothing has changed.`);
    return say("good", `Saved: what happened at ${when} counts as normal.`, undoAccepting(answer.version));
  }
  if (!answer.changed) return say("", `${when} has the label ${named(answer.label)}, as before.`);
  saves.push({ ...answer, replaced });
  const text = `${isPartial ? "Saved in part" : "Saved"}: ${when} is ${named(answer.label)}${answer.changed > 1 ? `, ${count(answer.changed, "moment")}` : ""}.`;
  say(isPartial ? "warn" : "good", text, { name: "Undo", run: () => undoLabel(answer) });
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
  // A label for "now" that waited in the network would land on another moment.
  if (!isAnswering()) return say("bad", `${failure}: the gateway does not answer.`);
  const own = (latest = { key, until: Infinity });
  const began = performance.now();
  say("", "Working…");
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
    no_evidence: "No sensor has a fresh reading, so there is nothing to learn from.",
    unknown_age: "The gateway's readings are held up, so it cannot tell what is true now.",
  };
  return reasons[reason] ?? sentence(message);
}
