// Calls the server. Addresses are relative, so each carries the token in the page's own.

export class Failure extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {string} action @param {object} request @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function ask(action, request = {}, signal) {
  const headers = { "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(`api/${action}`, { method: "POST", headers, body: JSON.stringify(request), signal });
  } catch {
    throw new Failure("offline", "Start sqlite-tidy review again, and open the address that it prints.");
  }
  const reply = await response.json();
  if (!response.ok) throw new Failure(reply.code, reply.error);
  return reply;
}

/** @type {Scanned[] | null} */
let lastScan = null;

/** @param {AbortSignal} signal @returns {Promise<Scanned[]>} */
export async function scan(signal) {
  const { tables } = await ask("scan", {}, signal);
  lastScan = tables;
  return tables;
}

/**
 * The application's tables that have rows, the likeliest to need work first. A scan is slow on a large file, so the
 * last one serves.
 * @param {AbortSignal} signal
 */
export async function workableTables(signal) {
  const tables = (lastScan ?? (await scan(signal))).filter((table) => table.kind !== "overhead" && table.rows);
  /** @param {Scanned} table */
  const promise = (table) => (table.kind === "facts" ? 1 + (table.copies ?? 0) + (table.variants ?? 0) : 0);
  return tables.sort((a, b) => promise(b) - promise(a)).map((table) => table.table_name);
}
