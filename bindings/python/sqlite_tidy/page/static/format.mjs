// Numbers, sizes, times and keys as people read them.

export const number = (value = 0) => value.toLocaleString("en");

export const count = (value = 0, one = "row", many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${units[power]}`;
}

/** Unix seconds in UTC, to the minute. @param {number} seconds */
export const moment = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");

/** @param {Key} json */
export const key = (json) => (json.startsWith('"') ? String(JSON.parse(json)) : json);

export const sentence = (text = "") => (/[.?!]$/.test(text) ? text : `${text}.`);

export const capital = (text = "") => text.charAt(0).toUpperCase() + text.slice(1);

/** The parts that there are, in a line. @param {unknown[]} parts */
export const facts = (...parts) => parts.filter(Boolean).join(" · ");
