// node with_better_sqlite3.cjs memory.db
const Database = require("better-sqlite3");
const sqliteTidy = require("sqlite-tidy");

const db = new Database(process.argv[2]);
sqliteTidy.load(db);
for (const { n, text } of db.prepare("SELECT n, text FROM dup_groups('events')").all()) {
  console.log(`${n} ${text}`);
}
