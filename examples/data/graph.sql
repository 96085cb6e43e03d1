-- A memory graph in neo's layout. Two agents exist under two names each, and two test fixtures were left behind.
CREATE TABLE Nodes (id TEXT PRIMARY KEY, user_id TEXT, data TEXT);
CREATE TABLE Edges (
  id      TEXT PRIMARY KEY,
  user_id TEXT,
  source  TEXT NOT NULL REFERENCES Nodes (id) ON DELETE CASCADE,
  target  TEXT NOT NULL REFERENCES Nodes (id) ON DELETE CASCADE,
  type    TEXT NOT NULL,
  data    TEXT
);
CREATE TABLE GraphLog (log_id INTEGER PRIMARY KEY AUTOINCREMENT, entity_id TEXT);
CREATE TRIGGER edge_added AFTER INSERT ON Edges BEGIN INSERT INTO GraphLog (entity_id) VALUES (new.id); END;
CREATE TRIGGER edge_changed AFTER UPDATE ON Edges BEGIN INSERT INTO GraphLog (entity_id) VALUES (new.id); END;
CREATE TRIGGER edge_removed AFTER DELETE ON Edges BEGIN INSERT INTO GraphLog (entity_id) VALUES (old.id); END;

INSERT INTO Nodes (id) VALUES
  ('@neo-opus-4-7'), ('@opus'), ('@neo-gemini-3-1-pro'), ('@gemini'),
  ('AGENT:alice'), ('AGENT:bob'), ('AGENT:*'), ('MESSAGE:1'), ('MESSAGE:2');

INSERT INTO Edges (id, source, target, type, data)
SELECT column1, column2, column3, column4, json_object('source', column2, 'target', column3) FROM (VALUES
  ('reply',     'MESSAGE:1',   '@opus',               'SENT_TO'),
  ('author',    'MESSAGE:1',   '@gemini',             'SENT_BY'),
  ('author2',   'MESSAGE:1',   '@neo-gemini-3-1-pro', 'SENT_BY'),
  ('broadcast', 'MESSAGE:2',   'AGENT:*',             'SENT_TO'),
  ('fixture',   'AGENT:alice', 'AGENT:bob',           'KNOWS'));
