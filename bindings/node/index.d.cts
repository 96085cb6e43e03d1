/** A better-sqlite3 `Database`, or a node:sqlite `DatabaseSync` opened with `allowExtension: true`. */
export interface Db {
  loadExtension(path: string): unknown;
}

/** The library's path, for `loadExtension` or the sqlite3 shell's `.load`. */
export function getLoadablePath(): string;

/** Loads the extension into a connection. */
export function load(db: Db): void;
