// Numbers and times, as people say them.

const HOUR = 3600;

export const count = (number, noun) => `${number.toLocaleString()}\u00a0${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/[^.?]$/, "$&.");
export const listed = (names, type = "conjunction") =>
  new Intl.ListFormat("en", { type }).format(names.length > 6 ? [...names.slice(0, 5), `${names.length - 5} more`] : names);

// Only all is 100%, and only none is 0%.
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

export function duration(seconds) {
  if (seconds < 1) return "<1\u00a0s";
  if (seconds < 120) return `${Math.round(seconds)}\u00a0s`;
  if (seconds < 2 * HOUR) return `${Math.round(seconds / 60)}\u00a0min`;
  return seconds < 48 * HOUR ? `${reading(seconds / HOUR, 2)}\u00a0h` : `${reading(seconds / (24 * HOUR), 2)}\u00a0days`;
}

export const dateOf = (time) => new Date(time * 1000);
const dayOf = (time) => dateOf(time).toDateString();
export const zoneOffset = (time) => dateOf(time).getTimezoneOffset() * 60;

// The day is left out if it is that of `beside`. The zone is named around a change of the clocks.
export function moment(time, beside = Date.now() / 1000) {
  const day = dayOf(time) === dayOf(beside) ? {} : { weekday: "short", month: "short", day: "numeric" };
  const timeZoneName = zoneOffset(time - 2 * HOUR) === zoneOffset(time + 2 * HOUR) ? undefined : "short";
  return dateOf(time).toLocaleString([], { ...day, hour: "numeric", minute: "2-digit", second: "2-digit", timeZoneName }).replace(/(?<=:\d\d) /, "\u00a0");
}

export const period = ({ from, to }) => (Math.floor(from) === Math.floor(to) ? moment(from) : `${moment(from)} to ${moment(to, from)}`);

export function reading(value, digits = 6) {
  if (value === null || value === undefined) return "–";
  if (Array.isArray(value)) return value.slice(0, 6).map((each) => reading(each)).join("; ") + (value.length > 6 ? " …" : "");
  if (typeof value !== "number") return value;
  const whole = Math.floor(Math.log10(Math.abs(value) || 1)) + 1;
  if (whole > 15 || whole < -6) return value.toExponential(digits - 1);
  return value.toLocaleString([], { maximumSignificantDigits: Math.max(digits, whole) });
}

// An estimate has the decimals that its range's width has in two digits.
export function roughly(value, { low, high }) {
  const decimals = 1 - Math.floor(Math.log10(high - low));
  return reading(decimals < 20 ? Number(value.toFixed(Math.max(0, decimals))) + 0 : value, 7);
}

export const between = (range) => `${roughly(range.low, range)} to ${roughly(range.high, range)}`;

// A label or an answer.
export const target = (value, model, digits = 3) => (typeof value === "number" ? withUnit(reading(value, digits), model) : value);
export const guess = (value, range, model) => (range ? withUnit(roughly(value, { low: range[0], high: range[1] }), model) : value);
const withUnit = (text, { unit }) => `${text}\u00a0${unit ?? ""}`.trim();

export const HOW = { stuck: "is stuck", unit: "seems to have changed its unit", high: "is too high", low: "is too low", erratic: "moves erratically" };
