// Talking to the gateway. The token stays in this browser, and travels only in a header.

const KEY = "edge-runtime token";
const PATIENCE_MS = 30000;
let token = stored((storage) => storage.getItem(KEY));

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // the browser allows no storage: the token lasts until the page is closed
  }
}

export const hasToken = () => Boolean(token);

export function setToken(value) {
  token = value;
  stored((storage) => (value ? storage.setItem(KEY, value) : storage.removeItem(KEY)));
}

// Loading the page anew is the one sure way to leave nothing of it behind.
export function signOut() {
  setToken(null);
  location.reload();
}

// Signing in or out in one tab does so in all.
addEventListener("storage", (event) => [KEY, null].includes(event.key) && location.reload());

// Throws an Error, which has a `status` and perhaps a `reason` if the gateway answered.
export async function ask(path, query, body, patience = PATIENCE_MS) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const response = await fetch(`api/${path}?${new URLSearchParams(pairs)}`, {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(patience),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status, reason: answer.reason });
  return answer;
}
