// node with_node_sqlite.mjs memory.db    (Node 22.13 or later)
import { DatabaseSync } from "node:sqlite";
import * as sqliteTidy from "sqlite-tidy";

const db = new DatabaseSync(process.argv[2], { allowExtension: true });
sqliteTidy.load(db);
for (const { n, text } of db.prepare("SELECT n, text FROM dup_groups('events')").all()) {
  console.log(`${n} ${text}`);
}
