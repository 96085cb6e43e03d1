"""What must outlive any tool's migration of the table of events."""

INSERT = (
    "INSERT INTO events (agent_id, event_type, {}, created_at{}) VALUES ('ada', 'note', ?, '2026-03-03 10:00:00'{})"
)


def set_up(db):
    """Returns the batch that retracts one row."""
    db.call("tidy_setup", "events", fts=True, guard={"window": 300})
    for text in ("Paris is in Spain", "Paris is in France"):
        db.rows(INSERT.format("summary", "", ""), text)
    return db.call("tidy_retire", "events", {"where": "summary LIKE '%Spain'"}, state="retracted", apply=True)["batch"]


def check_survived(db, batch):
    """The migration has added `cost`, renamed `summary` to `body`, and made `agent_id` optional."""
    application = db.another(load=False)
    assert application.one("""SELECT "notnull" FROM pragma_table_info('events') WHERE name = 'agent_id'""") == 0
    for cost in (1, 1, 2):
        application.rows(INSERT.format("body", ", cost", ", ?"), "Paris is large", cost)
    search = "SELECT e.body FROM events_fts('Paris') AS hit JOIN events_active AS e ON id = hit.rowid ORDER BY id"
    assert application.column(search) == ["Paris is in France", "Paris is large", "Paris is large"]
    assert db.findings() == []
    assert db.call("tidy_undo", batch)["rows"] == 1
    assert application.column(search)[0] == "Paris is in Spain"
