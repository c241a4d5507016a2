// Numbers, times and states, as people say them.

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Only all is 100%, and only none is 0%.
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

export function duration(seconds) {
  if (seconds < 1) return "<1 s";
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function moment(time, withSeconds = true) {
  const date = new Date(time * 1000);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  const second = withSeconds ? "2-digit" : undefined;
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit", second });
}

export function reading(value) {
  if (value === null) return "–";
  if (Array.isArray(value)) return value.slice(0, 6).map(reading).join("; ") + (value.length > 6 ? " …" : "");
  if (typeof value !== "number") return value;
  const digits = Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 1 };
  return value.toLocaleString([], digits);
}

// Each is a word, a tone and what it means.
export const HEALTH = {
  ok: ["OK", "good", "Its readings reach the model."],
  late: ["Late", "warn", "Quiet for longer than usual. Its last reading is still used."],
  stuck: ["Stuck?", "warn", "It keeps sending the same value."],
  lying: ["Lying?", "bad", "Its readings do not fit the other sensors'."],
  stale: ["Silent", "bad", "Its last reading is too old to use."],
  unconfirmed: ["Unconfirmed", "warn", "It may have changed while we could not hear it. Have the device retain its state."],
  offline: ["Offline", "bad", "The device has gone offline."],
  missing: ["No value", "bad", "The device says that it has no reading."],
  rejected: ["Unreadable", "bad", "Its last message could not be read."],
  waiting: ["Not heard yet", "warn", "Nothing has arrived since the gateway started."],
  retained: ["Not heard yet", "warn", "There is only an old message, of unknown age."],
};

const HOW = { stuck: "Stuck", unit: "In another unit?", high: "Too high", low: "Too low", erratic: "Erratic" };

export function doubt({ suspect, estimate }) {
  const range = estimate && `${suspect ? "Expected" : "Estimated at"} ${reading(estimate.low)} to ${reading(estimate.high)}.`;
  return [suspect && `${HOW[suspect]}.`, range].filter(Boolean).join(" ");
}

export const VERDICTS = {
  good: ["Good", "good"],
  unknown: ["Too early to say", ""],
  drift: ["Getting worse", "bad"],
  "no better than baseline": ["No better than a simple rule", "warn"],
};

export const LEARNER = {
  idle: "The learner is resting. It starts when a label arrives.",
  running: "The learner is running.",
  restarting: "The learner has failed and is restarting. Predictions go on.",
  disabled: "Learning is switched off on this gateway. Labels are kept for training elsewhere.",
  "not installed": "The learner is not installed. Labels are kept for training elsewhere.",
};
