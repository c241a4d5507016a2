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

// Throws an Error, which has a `status` if the gateway answered.
export async function ask(path, query, body) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
