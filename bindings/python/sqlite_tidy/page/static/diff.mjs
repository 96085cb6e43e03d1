// Marks what differs between two texts, by Myers' algorithm over words.
//
// "port is 80" and "port is 8080" give [same "port is ", changed "80"] and [same "port is ", changed "8080"].

/** @typedef {{text: string, isChanged: boolean}} Run */

const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"]
  .map((script) => `\\p{Script=${script}}`)
  .join("");
// A word of a spaced script, a run of spaces, or one character with its marks.
const TOKEN = new RegExp(`(?:(?![${UNSPACED}])[\\p{L}\\p{N}_]\\p{M}*){1,200}|\\s+|[^]\\p{M}*`, "gu");
// Time and memory grow with the square of this. Past it, all between the common start and end is marked.
const MOST_EDITS = 2000;

/** @param {string} older @param {string} newer @returns {[Run[], Run[]]} */
export function diff(older, newer) {
  const [a, b] = [older, newer].map((text) => [...(text.match(TOKEN) ?? [])]);
  const shorter = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < shorter && a[start] === b[start]) start++;
  while (start + end < shorter && a[a.length - 1 - end] === b[b.length - 1 - end]) end++;
  const found = edits(a.slice(start, a.length - end), b.slice(start, b.length - end));
  /** @param {string[]} tokens @param {Set<number> | undefined} changed */
  const side = (tokens, changed) =>
    runs(tokens, (at) => at >= start && at < tokens.length - end && (changed?.has(at - start) ?? true));
  return [side(a, found?.deleted), side(b, found?.inserted)];
}

/**
 * The places of the fewest deletions and insertions that turn `a` into `b`, or null if there are too many.
 * `reach[d][i]` is how far into `a` one gets with `d` edits, `i` of them deletions.
 * @param {string[]} a @param {string[]} b
 */
function edits(a, b) {
  /** @type {Int32Array[]} */
  const reach = [];
  /** @param {number} d @param {number} i */
  const endsInInsertion = (d, i) => i === 0 || (i < d && reach[d - 1][i - 1] < reach[d - 1][i]);
  /** @param {number} d @param {number} i */
  function walkBack(d, i) {
    const [deleted, inserted] = [new Set(), new Set()];
    for (; d > 0; d--) {
      if (endsInInsertion(d, i)) inserted.add(reach[d - 1][i] - (2 * i - (d - 1)));
      else deleted.add(reach[d - 1][--i]);
    }
    return { deleted, inserted };
  }
  for (let d = 0; d <= MOST_EDITS; d++) {
    reach.push(new Int32Array(d + 1));
    for (let i = 0; i <= d; i++) {
      let x = 0;
      if (d > 0) x = endsInInsertion(d, i) ? reach[d - 1][i] : reach[d - 1][i - 1] + 1;
      const lead = 2 * i - d;
      while (x < a.length && x - lead < b.length && a[x] === b[x - lead]) x++;
      reach[d][i] = x;
      if (x >= a.length && x - lead >= b.length) return walkBack(d, i);
    }
  }
  return null;
}

/** @param {string[]} tokens @param {(at: number) => boolean} isChangedAt */
function runs(tokens, isChangedAt) {
  /** @type {Run[]} */
  const all = [];
  tokens.forEach((text, at) => {
    // A space between two changed words joins them into one mark.
    const isChanged = isChangedAt(at) || (text === " " && isChangedAt(at - 1) && isChangedAt(at + 1));
    const last = all.at(-1);
    if (last?.isChanged === isChanged) last.text += text;
    else all.push({ text, isChanged });
  });
  return all;
}
