// The decisions that are not applied yet. The browser keeps them, as keys and digests and never as text.

/** A decision is about two rows as they were seen. @param {Pair | Decision} pair */
const identity = ({ a, b, seen }) => JSON.stringify([a, b, seen]);

/** Each call reads the storage afresh, so that two tabs do not overwrite each other. */
export class Decisions {
  /** @param {string} path @param {string} table */
  constructor(path, table) {
    this.name = JSON.stringify(["decisions", path, table]);
  }

  /** @returns {Decision[]} */
  all() {
    return JSON.parse(localStorage.getItem(this.name) ?? "[]");
  }

  /** @param {Pair[]} pairs */
  verdicts(pairs) {
    const known = new Map(this.all().map((decision) => [identity(decision), decision.verdict]));
    return pairs.map((pair) => known.get(identity(pair)));
  }

  /** @param {Pair} pair @param {Verdict} verdict */
  add({ a, b, seen }, verdict) {
    const others = this.all().filter((decision) => decision.a !== a || decision.b !== b);
    localStorage.setItem(this.name, JSON.stringify([...others, { a, b, seen, verdict }]));
  }

  /** @param {(Pair | Decision)[]} pairs */
  remove(pairs) {
    const gone = new Set(pairs.map(identity));
    localStorage.setItem(this.name, JSON.stringify(this.all().filter((decision) => !gone.has(identity(decision)))));
  }
}
