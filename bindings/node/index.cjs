"use strict";

const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { Client, TidyError } = require("./client.cjs");

/** @type {typeof import("./index.d.cts").getLoadablePath} */
function getLoadablePath() {
  const suffix = process.platform === "win32" ? "dll" : process.platform === "darwin" ? "dylib" : "so";
  const platform = `${process.platform}-${process.arch}`;
  const path = join(__dirname, "lib", platform, `tidy0.${suffix}`);
  if (!existsSync(path)) {
    throw new Error(
      `sqlite-tidy: this package has no library for ${platform}; ` +
        "install Rust, then install sqlite-tidy from its git URL with scripts enabled, which builds one",
    );
  }
  return path;
}

/** @type {typeof import("./index.d.cts").load} */
function load(db) {
  if (typeof db?.loadExtension !== "function") {
    throw new TypeError("sqlite-tidy: load() takes a better-sqlite3 database, or a node:sqlite one from Node 22.13 on");
  }
  try {
    db.loadExtension(getLoadablePath());
  } catch (cause) {
    if (cause instanceof Error && cause.message.includes("extension loading is not allowed")) {
      const advice = "open the database as new DatabaseSync(path, { allowExtension: true })";
      throw new Error(`sqlite-tidy: ${cause.message}; ${advice}`, { cause });
    }
    throw cause;
  }
}

class Tidy extends Client {
  /** @param {import("./index.d.cts").Db} db */
  constructor(db) {
    load(db);
    super(db);
  }
}

module.exports = { Tidy, TidyError, getLoadablePath, load };
