"""A seeded random application whose names say nothing, and all that it can read from its database.

The readings are the oracle of the proof. They know what each column is for, which the extension is never told.
"""

import json
import uuid
from collections import Counter

SENTENCES = ["vel oru tanim kesh", "bura sel inki dovar", "mosh ekla prin tuvo"]
KEYS = ["counter", "counter", "random", "random", "numbered", "owner's number", "name"]
POINTERS = ["declared", "plain", "json", "list", "prose"]
CHILDREN = ["NOT NULL REFERENCES {t}", "REFERENCES {t} ON DELETE CASCADE", "UNIQUE REFERENCES {t}", "by a trigger"]
TRIGGERS = ["tally", "shared", "by text", "log"]


class RandomStore:
    """One table of sentences, with some of: other columns, JSON, children, owners, pointers and triggers."""

    def __init__(self, db, rng):
        self.db, self.rng, self.count = db, rng, 0
        self.table, self.key_kind = self.name(), rng.choice(KEYS)
        self.key = "id" if self.key_kind in ("random", "numbered") or rng.random() < 0.5 else self.name()
        self.text = rng.choice(["content", self.name()])
        self.values = [self.name() for _ in range(rng.choice([0, 1, 1, 2]))]
        self.document, self.path = self.name() if rng.random() < 0.4 else None, self.name()
        self.has_time = rng.random() < 0.6
        self.children = {self.name(): kind for kind in self.some(CHILDREN, 0.15)}
        self.pointers = {self.name(): kind for kind in self.some(POINTERS, 0.2)}
        if self.key_kind != "random":
            self.pointers = {name: kind for name, kind in self.pointers.items() if kind != "prose"}
        self.triggers = {self.name(): kind for kind in self.some(TRIGGERS, 0.08)}
        self.link, self.cell = self.name(), self.name()
        self.create()
        for _ in range(rng.randint(3, 9)):
            self.insert()
        db.call("tidy_setup", self.table, kind="facts", views=False, triggers=False)

    def name(self):
        return "".join(self.rng.choice("bdfgkpqvxz") + self.rng.choice("aeiouy") for _ in range(4))

    def some(self, kinds, chance):
        return [kind for kind in kinds if self.rng.random() < chance]

    def create(self):
        table, key, link, cell = self.table, self.key, self.link, self.cell
        types = {"counter": "INTEGER PRIMARY KEY AUTOINCREMENT", "owner's number": "INTEGER PRIMARY KEY"}
        columns = [f"{key} {types.get(self.key_kind, 'TEXT PRIMARY KEY')}", self.text, *self.values]
        columns += [self.document] * bool(self.document) + ["created_at"] * self.has_time
        self.db.rows(f"CREATE TABLE {table} ({', '.join(columns)})")
        on_delete = {}
        for name, kind in self.children.items():
            self.db.rows(f"CREATE TABLE {name} ({link} {kind.format(t=table) * ('{t}' in kind)}, {cell})")
            if kind == "by a trigger":
                on_delete[name] = f"DELETE FROM {name} WHERE {link} = old.{key}"
        for name, kind in self.pointers.items():
            self.db.rows(f"CREATE TABLE {name} ({link} {f'REFERENCES {table}' * (kind == 'declared')})")
        for name, kind in self.triggers.items():
            self.db.rows(f"CREATE TABLE {name} ({cell})")
            start = {"tally": [1000], "shared": SENTENCES}.get(kind, [])
            self.db.raw.executemany(f"INSERT INTO {name} VALUES (?)", [(value,) for value in start])
            on_delete[name] = {
                "tally": f"UPDATE {name} SET {cell} = {cell} - 10",
                "shared": f"DELETE FROM {name} WHERE {cell} = old.{self.text}",
                "by text": f"DELETE FROM {table} WHERE {self.text} = old.{self.text}",
                "log": f"INSERT INTO {name} VALUES (old.{key})",
            }[kind]
        for name, body in on_delete.items():
            self.db.rows(f"CREATE TRIGGER {name}_ AFTER DELETE ON {table} BEGIN {body}; END")

    def new_key(self):
        self.count += 1
        return {
            "counter": self.count,
            "random": str(uuid.UUID(int=self.rng.getrandbits(128), version=4)),
            "numbered": f"{self.table[:3]}-{self.count}",
            "owner's number": self.count * 1_000_000 + self.rng.randrange(500_000),
            "name": self.name(),
        }[self.key_kind]

    def mostly(self, usual, *others):
        return usual if self.rng.random() < 0.8 else self.rng.choice(others)

    def insert(self):
        """Adds a row, often a copy or nearly one, with its children and perhaps pointers at it."""
        db, rng, key = self.db, self.rng, self.new_key()
        row = {self.key: key, self.text: rng.choice(SENTENCES[: rng.choice([1, 2, 3])])}
        row |= {name: self.mostly("ka", "lu", "", None, 700, 0.5) for name in self.values}
        if self.document:
            echo = {"id": key} if self.key_kind == "random" else {}
            document = {self.path: {self.cell: self.mostly("ka", "lu", None, [700])}, **echo}
            row[self.document] = json.dumps(document, indent=rng.choice([None, 1]))
        if self.has_time:
            row["created_at"] = f"{rng.choice([2020, 2021, 2098])}-01-01 10:{self.count:02}"
        db.rows(f"INSERT INTO {self.table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())
        for name, kind in self.children.items():
            for _ in range(min(self.mostly(1, 0, 2), 1 if "UNIQUE" in kind else 2)):
                db.rows(f"INSERT INTO {name} VALUES (?, ?)", key, self.mostly("ka", "lu", None))
        for name, kind in self.pointers.items():
            spelled = {"json": {self.path: key}, "list": [key], "prose": f"ulo {key} fen"}.get(kind, key)
            if rng.random() < 0.3:
                db.rows(f"INSERT INTO {name} VALUES (?)", spelled)

    def add_column(self):
        self.values.append(self.name())
        self.db.rows(f"ALTER TABLE {self.table} ADD {self.values[-1]}")

    def rows(self, source=None, with_children=True):
        """What each row says, by its key, the oldest first."""
        columns = [self.key, self.text, self.document or "NULL", *self.values]
        order = "created_at" if self.has_time else "rowid"
        there = f"WHERE {self.key} IN (SELECT {self.key} FROM {source})" if source else ""
        rows = {}
        for key, text, document, *values in self.db.rows(
            f"SELECT {', '.join(columns)} FROM {self.table} {there} ORDER BY {order}"
        ):
            said = [text, key if self.key_kind in ("owner's number", "name") else None]
            said += [document and json.loads(document)[self.path]]
            said += [pair for pair in enumerate(values) if pair[1] is not None]
            for name in self.children if with_children else []:
                cells = self.db.column(f"SELECT {self.cell} FROM {name} WHERE {self.link} = ?", key)
                said.append(sorted(map(repr, cells)))
            rows[key] = repr(said)
        return rows

    def joins(self, kinds=POINTERS):
        """What each pointer leads to."""
        rows, joins = self.rows(), {}
        readers = {
            "json": lambda value: json.loads(value)[self.path],
            "list": lambda value: (json.loads(value) or [None])[0],
            "prose": lambda value: value.split()[1],
        }
        for name, kind in self.pointers.items():
            for rowid, value in self.db.rows(f"SELECT rowid, {self.link} FROM {name}") if kind in kinds else []:
                joins[name, rowid] = rows.get(readers.get(kind, lambda value: value)(value))
        return joins

    def elsewhere(self):
        """The tables that triggers write, but for the logs."""
        kept = [name for name, kind in self.triggers.items() if kind != "log"]
        return {name: Counter(self.db.column(f"SELECT * FROM {name}")) for name in kept}

    def readings(self):
        return set(self.rows().values()), self.joins(), self.elsewhere()

    def latest_first(self):
        """What is said, by when it was last said."""
        return list(dict.fromkeys(reversed(self.rows().values())))

    def snapshot(self):
        logs = [name for name, kind in self.triggers.items() if kind == "log"]
        return {name: rows for name, rows in self.db.snapshot().items() if name not in logs}
