// The labels that were given, and the moments that would be worth one.

import { badge, button, colourOf, dot, element, fill, item, note, setBadge, strong } from "./dom.js";
import { byInfluence, known } from "./known.js";
import { labelChoices, labelMoment, undoLabel } from "./labelling.js";
import { showButton } from "./timeline.js";
import { between, count, moment, percent, period, reading, target } from "./words.js";

const SHOWN_READINGS = 5;

export function showLabels() {
  const { labels, contradicted } = known.labels;
  const isDoubted = (run) => contradicted.some((each) => each.from === run.from && each.to === run.to);
  setBadge("doubted-count", contradicted.length ? `${contradicted.length} to check` : "", "warn");
  const rows = [...contradicted, ...labels.filter((run) => !isDoubted(run))].map(labelRow);
  fill("labels", ...(rows.length ? rows : [note("None has been given here yet.")]));
}

function labelRow(run) {
  const { status } = known;
  const isClass = typeof run.label === "string";
  const title = element("p", "", isClass && dot(colourOf(run.label, status)), strong(target(run.label, status, 7)), " ", "instead" in run && badge("Contradicted", "warn"));
  const doubt = "instead" in run && `Other moments with such readings are labelled ${isClass ? "" : "about "}“${target(run.instead, status)}”.`;
  const about = element("div", "", title, note(period(run), run.frames > 1 && ` · ${count(run.frames, "moment")}`), doubt && element("p", "note warn", doubt));
  return item(`${run.label} ${run.from}`, element("div", "beside", about, showButton(run), button("quiet", () => undoLabel(run), "Undo")));
}

export function showUncertain() {
  const { frames } = known.uncertain;
  const none = known.status.can_answer ? "There is no unlabelled moment to ask about." : "This shows once the model has learned something.";
  fill("uncertain", note(frames.length ? "If you know what was true at these moments, it learns most from them." : none), ...frames.map(momentRow));
}

function momentRow(frame, at) {
  const how = frame.range ? `somewhere from ${between({ low: frame.range[0], high: frame.range[1] })}` : `${percent(frame.confidence)} sure`;
  const title = element("p", "", element("span", "mark", `${at + 1}`), " ", strong(moment(frame.time)), ` · it guesses ${target(frame.label, known.status)}, ${how}`);
  const readings = byInfluence(frame.readings).slice(0, SHOWN_READINGS).map(({ name, value }) => `${name}\u00a0${value === null ? "missing" : reading(value)}`);
  return item(
    frame.id,
    element("div", "beside", element("div", "", title, note(readings.join(" · "))), showButton({ from: frame.time, to: frame.time })),
    labelChoices((label) => labelMoment(label, frame)),
  );
}
