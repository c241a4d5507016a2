// How good the model is, and how its learning goes.

import { badge, bar, element, fill, note, setBadge, strong } from "./dom.js";
import { known } from "./known.js";
import { count, moment, percent, reading } from "./words.js";

const VERDICTS = {
  good: ["Good", "good"],
  unknown: ["Too early to say", ""],
  drift: ["Getting worse", "bad"],
  "no better than baseline": ["No better than a simple rule", "warn"],
};

const LEARNER = {
  idle: "The learner is resting. It starts when a label arrives.",
  running: "The learner is running.",
  restarting: "The learner has failed and is restarting. Predictions go on.",
  disabled: "Learning is switched off on this gateway. Labels are kept for training elsewhere.",
  "not installed": "The learner is not installed. Labels are kept for training elsewhere.",
};

// The gateway's own explanations are for programs: they use its time zone and its settings' names.
const REFUSED = {
  too_old: "too old",
  no_frame: "for a time without readings",
  no_evidence: "while no sensor had a reading",
  unknown_age: "of unknown age",
  unknown_class: "for an unknown class",
};

export function showLearning() {
  const { learner, labels_stored: stored, labels_learned: learned, labels_refused: refused, is_listed: isListed, differs, share, quality } = known.status;
  const refusals = Object.entries(refused).map(([reason, number]) => `${number.toLocaleString()} ${REFUSED[reason] ?? reason.replaceAll("_", " ")}`);
  const learnerName = share?.learner ? `its learner, the gateway ${share.learner}` : "the gateway that learns for this one";
  const command = `edge-runtime rollback CONFIG ${known.status.model_option}`;
  fill("rollback", "To go back to one, run ", element("code", "", command), ` on ${share?.role === "follower" ? learnerName : "this gateway"}.`);
  showQuality(quality);
  fill(
    "learning",
    element("p", "", `${count(stored, "labelled moment")} stored, ${learned.toLocaleString()} learned.`),
    isListed && note("That is for all places, which learn together.", differs && " This place differs from the rest, so its answers are adjusted."),
    note(share?.role === "follower" ? `${share.learner ? `The gateway ${share.learner}` : "Another gateway"} learns for this one. ${count(share.labels_unsent, "label")} still to be sent.` : (LEARNER[learner.state] ?? learner.state)),
    learner.failures && note(`It has failed ${count(learner.failures, "time")}, last because ${learner.last_failure}`),
    refusals.length && note(`Labels that could not be used: ${refusals.join(", ")}.`),
  );
}

function showQuality(quality) {
  setBadge("verdict", ...(VERDICTS[quality?.verdict ?? "unknown"] ?? [quality.verdict]));
  if (!quality?.labels) {
    return fill("quality", note("Each label that you give also checks a prediction. None has been checked yet."));
  }
  const { sensors_alone: alone, baselines, error } = quality;
  const isNumber = "error" in quality;
  const most = isNumber ? Math.max(error, alone, baselines.mean, baselines.last_label) || 1 : 1;
  const row = (name, size, className = "plain") => bar(name, size / most, isNumber ? reading(size, 2) : percent(size), className);
  const caught = Object.entries(quality.classes ?? {})
    .filter(([, scores]) => scores.labels)
    .map(([name, scores]) => `${name} ${percent(scores.recall)} of ${scores.labels.toLocaleString()}`);
  fill(
    "quality",
    row(strong("This model"), isNumber ? error : quality.accuracy, ""),
    row("Its sensors alone", alone),
    isNumber ? row("Always the labels' mean", baselines.mean) : row("Always the commonest label", baselines.majority),
    row("Repeating the last label", baselines.last_label),
    note(isNumber && "How far off each is on average, so less is better. ", `${quality.explanation} Checked on the last ${count(quality.labels, "labelled prediction")}.`),
    caught.length && note(`Recognised: ${caught.join(", ")}.`),
  );
}

export function showVersions() {
  const origins = { learned: "Learned", imported: "Imported" };
  const rows = known.versions.versions.map(({ version, time, origin, restores }) =>
    element(
      "tr",
      "",
      element("td", "number", `${version} `, version === known.status.model_version && badge("in use", "good")),
      element("td", "", origin === "rollback" ? (restores ? `Back to version ${restores}` : "Back to the start") : (origins[origin] ?? origin)),
      element("td", "note", moment(time)),
    ),
  );
  fill("versions", ...(rows.length ? rows : [element("tr", "", element("td", "note", "None yet."))]));
}
