// Beside a memory.db made by ../data/flood.sql: npx knex migrate:latest, then npx knex migrate:rollback
const sqliteTidy = require("sqlite-tidy");

module.exports = {
  client: "better-sqlite3",
  connection: { filename: "memory.db" },
  useNullAsDefault: true,
  migrations: {
    // Our views would block a table's rebuild, and our triggers would be lost in it.
    beforeEach: (knex) => knex.raw("SELECT tidy_suspend()"),
    afterEach: (knex) => knex.raw("SELECT tidy_resume()"),
  },
  pool: {
    afterCreate(connection, done) {
      sqliteTidy.load(connection);
      // A rebuild drops the old table, which would set off its foreign keys. They cannot be switched off later,
      // inside the migration's transaction.
      connection.pragma("foreign_keys = OFF");
      done(null, connection);
    },
  },
};
