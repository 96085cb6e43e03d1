// Numbers, sizes, times and keys as people read them.

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @param {number} value @param {string} one @param {string} many */
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${units[power]}`;
}

/** Unix seconds in UTC, to the minute. @param {number} seconds */
export const moment = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");

/** A row's time. What is neither ISO 8601 nor a likely Unix time stays as stored. @param {string | number | null} value */
export function time(value) {
  if (typeof value === "number") {
    const seconds = [1, 1e3, 1e6, 1e9].map((unit) => value / unit).find((guess) => guess >= 1e9 && guess < 4e9);
    return seconds ? `${moment(seconds)} UTC` : String(value);
  }
  return (value ?? "").replace(/^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?/, "$1 $2").replace(/(?<=\d)Z$/, " UTC");
}

/** @param {Key} json */
export const key = (json) => (json.startsWith('"') ? String(JSON.parse(json)) : json);

/** @param {string} text */
export const sentence = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);
