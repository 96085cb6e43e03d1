"""Seeded random schemas, rows and batches."""

WORDS = ["red", "blue", "fox", "hen", "runs", "sleeps"]
ACTIONS = ["", "ON DELETE CASCADE", "ON DELETE SET NULL", "ON DELETE RESTRICT", "ON DELETE CASCADE ON UPDATE CASCADE"]
ADD = "INSERT INTO {t}_fts (rowid, text) VALUES (new.rowid, new.text);"
REMOVE = "INSERT INTO {t}_fts ({t}_fts, rowid, text) VALUES ('delete', old.rowid, old.text);"


class RandomSchema:
    def __init__(self, db, rng):
        self.db, self.rng = db, rng
        self.tables = [f"t{number}" for number in range(rng.randint(2, 4))]
        self.key_types = {table: rng.choice(["INTEGER", "INTEGER", "TEXT", "INT"]) for table in self.tables}
        self.keys = {table: [self.key(table, n) for n in range(1, rng.randint(4, 10))] for table in self.tables}
        self.undeclared, self.indexes = [], []
        db.rows("PRAGMA foreign_keys = OFF")
        for table in self.tables:
            self.create(table)
        for table in self.tables:
            references = [{"table": c, "column": column} for c, column, parent in self.undeclared if parent == table]
            if references or rng.random() < 0.3:
                db.call("tidy_setup", table, references=references, triggers=rng.random() < 0.5)

    def key(self, table, number):
        return f"k{number}" if self.key_types[table] == "TEXT" else number

    def create(self, table):
        db, rng = self.db, self.rng
        parents = rng.choices(self.tables, k=rng.randint(0, 3))
        columns = [f"id {self.key_types[table]} PRIMARY KEY", "text TEXT", "deleted_at" if rng.random() < 0.3 else "n"]
        for at, parent in enumerate(parents):
            declared = f"REFERENCES {parent} {rng.choice(ACTIONS)}" if rng.random() < 0.75 else ""
            kind = rng.choice([self.key_types[parent], ""])
            columns.append(f"r{at} {kind} {'NOT NULL' if rng.random() < 0.1 else ''} {declared}")
            self.undeclared += [] if declared else [(table, f"r{at}", parent)]
        if parents and rng.random() < 0.5:
            columns.append(f"UNIQUE ({rng.choice(['r0', 'r0, text', f'r0, r{len(parents) - 1}'])})")
        has_rowid = rng.random() < 0.8
        db.rows(f"CREATE TABLE {table} ({', '.join(columns)}) {'' if has_rowid else 'WITHOUT ROWID'}")
        if parents and rng.random() < 0.5:
            db.rows(f"CREATE INDEX {table}_r0 ON {table} (r0)")
        for key in self.keys[table]:
            pointers = [rng.choice([*self.keys[parent], None, self.key(parent, 99)]) for parent in parents]
            row = [key, " ".join(rng.sample(WORDS[: rng.choice([2, 6])], 2)), None, *pointers]
            db.rows(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
        if has_rowid and rng.random() < 0.6:
            self.index(table)
        if rng.random() < 0.25:
            other = rng.choice(self.tables)
            effect = rng.choice([f"DELETE FROM {other}", f"UPDATE {other} SET text = text || ' touched'"])
            db.rows(f"CREATE TRIGGER {table}_own AFTER DELETE ON {table} BEGIN {effect} WHERE id = old.id; END")

    def index(self, table):
        self.indexes.append(f"{table}_fts")
        self.db.rows(f"CREATE VIRTUAL TABLE {table}_fts USING fts5(text, content={table})")
        self.db.rows(f"INSERT INTO {table}_fts ({table}_fts) VALUES ('rebuild')")
        updates = self.rng.choice([[REMOVE + ADD], [REMOVE + ADD], [REMOVE, ADD], []])
        triggers = [("INSERT", ADD), ("DELETE", REMOVE), *(("UPDATE", body) for body in updates)]
        for at, (event, body) in enumerate(triggers):
            if self.rng.random() < 0.85:
                self.db.rows(f"CREATE TRIGGER {table}_{at} AFTER {event} ON {table} BEGIN {body.format(t=table)} END")

    def batch(self):
        """A function, its arguments and its options."""
        rng = self.rng
        table = rng.choice(self.tables)
        keys = self.db.ids(table)
        some = rng.sample(keys, min(len(keys), rng.randint(1, 4)))
        merges = [[alias, some[0]] for alias in some[1:]]
        return rng.choice(
            [
                ("tidy_purge", (table, some), {}),
                ("tidy_purge", (table, {"retired": True}), {}),
                ("tidy_merge", (table, merges), {}),
                ("tidy_merge", (table, merges), {"fill": True}),
                ("tidy_dedupe", (table,), {"purge": True}),
                ("tidy_dedupe", (table,), {}),
                ("tidy_retire", (table, some), {}),
            ]
        )

    def violations(self):
        """Each value that points at no row, with its column."""
        pointers = list(self.undeclared)
        for table in self.tables:
            pointers += self.db.rows('SELECT ?1, "from", "table" FROM pragma_foreign_key_list(?1)', table)
        return {
            (parent, value)
            for child, column, parent in pointers
            for value in self.db.column(f"SELECT {column} FROM {child} WHERE {column} NOT IN (SELECT id FROM {parent})")
            if value is not None
        }
