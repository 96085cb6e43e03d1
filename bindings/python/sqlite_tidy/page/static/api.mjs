// Calls the server, and keeps the user's choices. Addresses are relative, so each carries the token in the page's own.

export class Failure extends Error {
  constructor(code = "", message = "") {
    super(message);
    this.code = code;
  }
}

/** @param {string} action @param {object} request @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function ask(action, request = {}, signal) {
  let response;
  try {
    response = await fetch(`api/${action}`, { method: "POST", body: JSON.stringify(request), signal });
  } catch {
    throw new Failure(signal?.aborted ? "interrupted" : "offline");
  }
  const reply = await response.json();
  if (!response.ok) throw new Failure(reply.code, reply.error);
  return reply;
}

/**
 * A write that is cancelled is still waited for, since it may have finished first.
 * @param {string} action @param {object} request @param {AbortSignal} signal
 */
export function write(action, request, signal) {
  const job = crypto.randomUUID();
  signal.addEventListener("abort", () => ask(`cancel?job=${job}`).catch(() => {}));
  return ask(`${action}?job=${job}`, request);
}

/** @type {Info} */
export const info = await ask("info");

/**
 * Choices that outlast a reload, for this database. They hold no text of a row.
 * @template {object} T @param {string} name @param {T} defaults @returns {[T, (changes?: Partial<T>) => void]}
 */
export function remembered(name, defaults) {
  const place = `${info.path} ${name}`;
  const value = { ...defaults, ...JSON.parse(localStorage.getItem(place) ?? "{}") };
  return [value, (changes) => localStorage.setItem(place, JSON.stringify(Object.assign(value, changes)))];
}
