// Lets an event have no agent. SQLite has to rebuild the table for that.

async function rebuild(knex, change) {
  // Views that name a table block its rebuild, and its triggers would be lost. Retirements and history stay.
  await knex.raw("SELECT tidy_teardown('events')");
  await knex.schema.alterTable("events", change);
  await knex.raw("SELECT tidy_setup('events')");
}

exports.up = (knex) => rebuild(knex, (events) => events.setNullable("agent_id"));
exports.down = (knex) => rebuild(knex, (events) => events.dropNullable("agent_id"));
