// Adds a column, renames one, and lets an event have no agent. SQLite has to rebuild the table for the last.

exports.up = async (knex) => {
  await knex.schema.alterTable("events", (events) => events.float("cost").defaultTo(0.5));
  await knex.schema.alterTable("events", (events) => events.renameColumn("summary", "body"));
  await knex.schema.alterTable("events", (events) => events.setNullable("agent_id"));
};

exports.down = async (knex) => {
  await knex.schema.alterTable("events", (events) => events.dropNullable("agent_id"));
  await knex.schema.alterTable("events", (events) => events.renameColumn("body", "summary"));
  await knex.schema.alterTable("events", (events) => events.dropColumn("cost"));
};
