// Sets up events, and retires its duplicates. The `knex` argument is the migration's transaction.

// The reason is how the rollback finds its own batch.
const reason = "migration 1";

exports.up = async (knex) => {
  await knex.raw("SELECT tidy_setup('events')");
  await knex.raw("SELECT tidy_dedupe('events', ?)", [JSON.stringify({ apply: true, reason })]);
};

exports.down = async (knex) => {
  const [{ batch }] = await knex("tidy_history").max({ batch: "batch" }).where({ reason });
  // The batch is null if there were no duplicates, and then nothing is undone.
  await knex.raw("SELECT tidy_undo(?)", [batch]);
  await knex.raw("SELECT tidy_teardown('events')");
};
