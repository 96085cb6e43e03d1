// node with_a_judge.cjs memory.db
const Database = require("better-sqlite3");
const sqliteTidy = require("sqlite-tidy");

/**
 * Ask your own model here, synchronously. This one only sees when one text has all the words of the other.
 * @param {string} older
 * @param {string} newer
 */
function judge(older, newer) {
  const [old, recent] = [older, newer].map((text) => text.toLowerCase().split(/\s+/));
  if (old.every((word) => recent.includes(word))) return "newer_covers";
  return recent.every((word) => old.includes(word)) ? "older_covers" : null;
}

const db = new Database(process.argv[2]);
sqliteTidy.load(db);
// Answers are remembered under this name, so change it when the judge changes.
db.function("words_v1", judge);
const restated = db.prepare("SELECT text, keep_text FROM tidy_finding_rows('restated', ?)");
for (const { text, keep_text } of restated.all(JSON.stringify({ judge: "words_v1" }))) {
  console.log(`${text} -> ${keep_text}`);
}
