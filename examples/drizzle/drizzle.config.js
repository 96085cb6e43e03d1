module.exports = {
  dialect: "sqlite",
  schema: "./schema.mjs",
  dbCredentials: { url: "memory.db" },
  // Our tables, and the search index that set-up made. drizzle-kit fails if the filter hides a view.
  tablesFilter: ["!tidy_*", "!triage_!(jsonl|stats)", "!events_fts*"],
};
