"""A seeded random application: a healthy database that uses SQLite's odd corners, and the writes that it makes.

Each row has a number of its own in `rev`, by which a test knows it whatever its key or rowid becomes.
"""

import re
from dataclasses import dataclass, field
from itertools import count

from support.hosts import ERRORS

TEXTS = ["red fox", "blue hen", "red red hen", "owl"]
# A key's column, the table's constraint, and the ways in which a child may spell key number n.
KEYS = [
    ("id INTEGER PRIMARY KEY", "", [int, str, float]),
    ("id INTEGER PRIMARY KEY", "", [int]),
    ("id INT PRIMARY KEY", "", [int, str]),
    ("id ANY PRIMARY KEY", "", [int, str]),
    ("id REAL PRIMARY KEY", "", [int, str, float]),
    ("id TEXT PRIMARY KEY", "", [str, int]),
    ("id BLOB PRIMARY KEY", "", [lambda n: bytes([n])]),
    ("id TEXT COLLATE NOCASE PRIMARY KEY", "", ["k{}".format, "K{}".format]),
    ("id TEXT COLLATE RTRIM PRIMARY KEY", "", ["k{}".format, "k{}  ".format]),
    ("id TEXT", "PRIMARY KEY (id COLLATE NOCASE)", ["k{}".format, "K{}".format]),
    ("id INTEGER", "", []),
]
ACTIONS = ["", "ON DELETE CASCADE", "ON DELETE CASCADE ON UPDATE CASCADE", "ON DELETE SET NULL"]
OPTIONS = ["", "", ", detail=none", ", detail=column", ", prefix=2", ", tokenize=porter"]
SHADOW_SUFFIXES = ["chunks", "rowids", "stat", "node", "segments"]
OWN_FAILURES = r"FOREIGN KEY constraint failed|UNIQUE constraint failed: \w+\.(id|slug)$"


@dataclass
class Table:
    name: str
    key: str
    constraint: str
    spellings: list
    parents: list = field(default_factory=list)
    index: str | None = None

    @property
    def is_keyless(self):
        return not self.spellings


class RandomApplication:
    def __init__(self, db, rng):
        self.db, self.rng, self.revisions = db, rng, count(1)
        self.own = db.another(load=False).script("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")
        # Without this, REPLACE corrupts an index that the application keeps itself.
        self.is_recursive = rng.random() < 0.6
        self.own.rows(f"PRAGMA recursive_triggers = {int(self.is_recursive)}")
        self.tables, self.has_new_keys = [], False
        for name in ["notes", "facts", f"notes_fts_{rng.choice(SHADOW_SUFFIXES)}"]:
            self.tables.append(Table(name, *rng.choice(KEYS)))
            self.create(self.tables[-1])
        for table in self.tables:
            for number in range(1, rng.randint(4, 8)):
                self.insert(table, "INSERT", number, rng.choice(TEXTS))
        for table in self.tables:
            if rng.random() < 0.5:
                is_indexed = not table.index and not table.is_keyless and rng.random() < 0.7
                guard = rng.choice([{}, {"guard": True, "scope": []}])
                db.call("tidy_setup", table.name, fts=is_indexed or None, **guard)
                table.index = f"{table.name}_fts" if is_indexed else table.index

    def create(self, table):
        rng, keyed = self.rng, [table for table in self.tables if not table.is_keyless]
        table.parents = rng.choices(keyed, k=rng.randint(0, 2)) if keyed else []
        columns = [table.key, "text TEXT", f"slug {rng.choice(['', 'UNIQUE', 'COLLATE NOCASE UNIQUE'])}", "rev"]
        for at, parent in enumerate(table.parents):
            kind = rng.choice(["", "TEXT", "INTEGER", "REAL", "TEXT COLLATE NOCASE"])
            columns.append(f"r{at} {kind} REFERENCES {parent.name} {rng.choice(ACTIONS)}")
        columns += [table.constraint] if table.constraint else []
        suffix = "WITHOUT ROWID" if not table.is_keyless and rng.random() < 0.2 else ""
        self.own.rows(f"CREATE TABLE {table.name} ({', '.join(columns)}) {suffix}")
        if self.is_recursive and table.key == "id INTEGER PRIMARY KEY" and not suffix:
            self.create_index(table)

    def create_index(self, table):
        index = table.index = f"{table.name}_fts"
        content = self.rng.choice(["", f", content={table.name}, content_rowid=id", ", content=''"])
        self.own.rows(f"CREATE VIRTUAL TABLE {index} USING fts5(text{content}{self.rng.choice(OPTIONS)})")
        add = f"INSERT INTO {index} (rowid, text) VALUES (new.id, new.text);"
        remove = f"INSERT INTO {index} ({index}, rowid, text) VALUES ('delete', old.id, old.text);"
        remove = remove if content else f"DELETE FROM {index} WHERE rowid = old.id;"
        for event, body in [("INSERT", add), ("DELETE", remove), ("UPDATE", remove + add)]:
            self.own.rows(f"CREATE TRIGGER {index}_{event} AFTER {event} ON {table.name} BEGIN {body} END")

    def run(self, sql, *values):
        """A statement of the application's may fail only on the application's own constraints."""
        try:
            self.own.rows(sql, *values)
        except ERRORS as error:
            assert re.search(OWN_FAILURES, str(error)), f"{sql}: {error}"
        # SQLite's cascades can miss a child that spells its key differently, or leave one behind a REPLACE.
        while violations := self.own.rows("PRAGMA foreign_key_check"):
            table = next(table for table in self.tables if table.name == violations[0][0])
            self.own.rows("PRAGMA foreign_keys = OFF")
            for at, parent in enumerate(table.parents):
                self.own.rows(f"UPDATE {table.name} AS child SET r{at} = NULL WHERE NOT EXISTS ({link(parent, at)})")
            self.own.rows("PRAGMA foreign_keys = ON")
            assert self.own.rows("PRAGMA foreign_key_check") != violations

    def slug(self):
        return self.rng.choice([None, None, None, "a", "A", "b"])

    def insert(self, table, verb, number, text):
        rng = self.rng
        pointers = [
            rng.choice([None, *[rng.choice(parent.spellings)(rng.randint(1, 4))] * 3]) for parent in table.parents
        ]
        row = [(table.spellings or [int])[0](number), text, self.slug(), next(self.revisions), *pointers]
        self.run(f"{verb} INTO {table.name} VALUES ({', '.join('?' * len(row))})", *row)

    def write(self):
        rng = self.rng
        table, text = rng.choice(self.tables), f"word{next(self.revisions)}"
        revision = rng.choice(self.own.column(f"SELECT rev FROM {table.name}") or [0])
        match rng.choice(["insert", "insert", "delete", "edit", "rename", "vacuum"]):
            case "insert":
                # Only a new text tells a row from the parent whose key it takes.
                is_parent = any(parent is table for other in self.tables for parent in other.parents)
                text = text if is_parent else rng.choice([text, *TEXTS])
                self.insert(table, rng.choice(["INSERT", "REPLACE", "INSERT OR IGNORE"]), rng.randint(1, 7), text)
            case "delete":
                self.run(f"DELETE FROM {table.name} WHERE rev = ?", revision)
            case "edit":
                self.run(f"UPDATE {table.name} SET text = ? WHERE rev = ?", f"edited {text}", revision)
            case "rename":
                # SQLite fails such a REPLACE if any delete trigger writes the same table, as set-up's does here.
                is_pinned = self.is_recursive and any(parent is table for parent in table.parents)
                self.run(
                    f"UPDATE {'' if is_pinned else 'OR REPLACE'} {table.name} SET slug = ? WHERE rev = ?",
                    self.slug(),
                    revision,
                )
            case "vacuum":
                self.run("VACUUM")

    def batch(self):
        """A function, its arguments and its options."""
        rng = self.rng
        table = rng.choice(self.tables)
        some = {"where": f"rev % 3 = {rng.randrange(3)}"}
        return rng.choice(
            [
                ("tidy_purge", (table.name, some), {"backup": False}),
                ("tidy_purge", (table.name, {"retired": True}), {"backup": False}),
                ("tidy_dedupe", (table.name,), {"text": "text", "scope": [], "purge": True, "backup": False}),
                ("tidy_dedupe", (table.name,), {"text": "text", "scope": []}),
                ("tidy_retire", (table.name, some), {}),
                ("tidy_clean", (), {"backup": False}),
            ]
        )

    def rows(self):
        """Each row's values and their types, by its number."""
        return {row[3]: repr(row) for table in self.tables for row in self.own.rows(f"SELECT * FROM {table.name}")}

    def parents(self):
        """The text of each row's parents, where their keys are numbers that a new row could take."""
        return {
            (revision, at): text
            for table in self.tables
            for at, parent in enumerate(table.parents)
            if parent.key.startswith("id INT")
            for revision, text in self.own.rows(f"SELECT rev, ({link(parent, at)}) FROM {table.name} AS child")
        }

    def check(self):
        """By SQLite's own judgment nothing dangles, and each index finds just the rows that have a word."""
        assert self.own.rows("PRAGMA foreign_key_check") == []
        for table in self.tables:
            if table.index:
                texts = self.own.column(f"SELECT text FROM {table.name}")
                words = {word for text in [*texts, *TEXTS] for word in text.split()}
                for word in words:
                    assert len(self.own.search(table.index, word)) == sum(word in text.split() for text in texts)
                assert self.own.one(f"SELECT count(*) FROM {table.index}_docsize") == len(texts)


def link(parent, at):
    """Selects the text of the parent of the row `child`, comparing as a foreign key does."""
    collation = "COLLATE NOCASE" if parent.constraint else ""
    return f"SELECT text FROM {parent.name} AS parent WHERE parent.id {collation} = +child.r{at}"
