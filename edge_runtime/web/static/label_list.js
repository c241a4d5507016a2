// The labels that were given, and the moments that would be worth one.

import { badge, button, colourOf, dot, element, fill, item, note, setBadge, strong } from "./dom.js";
import { byInfluence, known } from "./known.js";
import { labelChoices, labelMoment, undoLabel } from "./labelling.js";
import { showButton } from "./timeline.js";
import { between, count, guess, listed, moment, percent, period, reading, target } from "./words.js";

const SHOWN_READINGS = 5;

export function showLabels() {
  const { labels } = known.labels;
  const doubted = labels.filter((run) => run.contradicted.length);
  setBadge("doubted-count", doubted.length ? `${doubted.length} to check` : "", "warn");
  const rows = [...new Set([...doubted, ...labels])].map(labelRow);
  fill("labels", ...(rows.length ? rows : [note("None has been given here yet.")]));
}

function labelRow(run) {
  const { status } = known;
  const isClass = typeof run.label === "string";
  const doubt = run.contradicted.length && doubtAbout(run);
  const title = element("p", "", isClass && dot(colourOf(run.label, status)), strong(target(run.label, status, 7)), " ", doubt && badge("Contradicted", "warn"));
  const about = element("div", "", title, note(period(run), run.frames > 1 && ` · ${count(run.frames, "moment")}`), doubt && element("p", "note warn", doubt));
  return item(run.seqs.join(" "), element("div", "beside", about, showButton(longestDoubt(run) ?? run), button("quiet", () => undoLabel(run), "Undo")));
}

const longestDoubt = (run) => run.contradicted.toSorted((a, b) => b.frames - a.frames)[0];

function doubtAbout(run) {
  const { instead, frames } = longestDoubt(run);
  const labelled = `labelled ${typeof instead === "string" ? "" : "about "}“${target(instead, known.status)}”.`;
  if (frames === run.frames) return `Other moments with such readings are ${labelled}`;
  return `Check ${listed(run.contradicted.map(period))}. Other moments with such readings are ${labelled}`;
}

export function showUncertain() {
  const { frames } = known.uncertain;
  const none = known.status.can_answer ? "There is no unlabelled moment to ask about." : "This shows once the model has learned something.";
  fill("uncertain", note(frames.length ? "If you know what was true at these moments, it learns most from them." : none), ...frames.map(momentRow));
}

function momentRow(frame, at) {
  const how = frame.range ? `somewhere from ${between({ low: frame.range[0], high: frame.range[1] })}` : `${percent(frame.confidence)} sure`;
  const title = element("p", "", element("span", "mark", `${at + 1}`), " ", strong(moment(frame.time)), ` · it guesses ${guess(frame.label, frame.range, known.status)}, ${how}`);
  const readings = byInfluence(frame.readings).slice(0, SHOWN_READINGS).map(({ name, value }) => `${name}\u00a0${value === null ? "missing" : reading(value)}`);
  return item(
    frame.id,
    element("div", "beside", element("div", "", title, note(readings.join(" · "))), showButton({ from: frame.time, to: frame.time })),
    labelChoices((label) => labelMoment(label, frame)),
  );
}
