-- Small schemas that tempt a clean. Each `same` query must answer after it as before, and `left` is how many rows a table
-- must then have. `@a`, `@b` and `@c` stand for three UUIDs. A case with no query must not lose a row.

-- case: a key named after its owner
CREATE TABLE facts (patient_no INTEGER PRIMARY KEY, content); INSERT INTO facts VALUES (1, 'No known allergies'), (2, 'No known allergies');

-- case: a plain id that holds phone numbers
CREATE TABLE memory (id INTEGER PRIMARY KEY, content); INSERT INTO memory VALUES (4915112345, 'Speaks German'), (4917654321, 'Speaks German');

-- case: an id that another table shares
CREATE TABLE people (id TEXT PRIMARY KEY, name); INSERT INTO people VALUES ('@a', 'Ines'), ('@b', 'Omar');
CREATE TABLE memory (id TEXT PRIMARY KEY, content); INSERT INTO memory VALUES ('@a', 'Nothing yet'), ('@b', 'Nothing yet');

-- case: an owner before the random part of a key
CREATE TABLE memories (id TEXT PRIMARY KEY, content); INSERT INTO memories VALUES ('ines:@a', 'Plays cello'), ('omar:@b', 'Plays cello');

-- case: a month as the key
CREATE TABLE notes (id TEXT PRIMARY KEY, body) WITHOUT ROWID; INSERT INTO notes VALUES ('2025-03', 'Rent paid'), ('2025-04', 'Rent paid');

-- case: an id that repeats in a table without a key
CREATE TABLE memories (id, content); INSERT INTO memories VALUES (1, 'Plays cello'), (2, 'Plays cello'), (2, 'Has twins');

-- case: an owner deep in JSON
CREATE TABLE memories (id INTEGER PRIMARY KEY, content, extra);
INSERT INTO memories VALUES (1, 'Plays cello', '{"by":{"user":{"id":1}}}'), (2, 'Plays cello', '{"by":{"user":{"id":2}}}');

-- case: a link to an owner with no constraint
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Renew the passport'), (2, 'Renew the passport');
CREATE TABLE shares (note REFERENCES notes, user_id); INSERT INTO shares VALUES (1, 70), (2, 80);

-- case: several readers for each row
CREATE TABLE users (id INTEGER PRIMARY KEY); INSERT INTO users VALUES (71), (72), (73);
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Door code'), (2, 'Door code');
CREATE TABLE readers (note REFERENCES notes, who REFERENCES users, PRIMARY KEY (note, who)); INSERT INTO readers VALUES (1, 71), (1, 72), (2, 73);

-- case: an owner in a vector's partition
CREATE TABLE memories (id INTEGER PRIMARY KEY, content); INSERT INTO memories VALUES (1, 'Plays cello'), (2, 'Plays cello');
CREATE VIRTUAL TABLE memories_vec USING vec0(shard TEXT PARTITION KEY, embedding float[2]);
INSERT INTO memories_vec (rowid, shard, embedding) VALUES (1, 'ines', '[1,0]'), (2, 'omar', '[1,0]');

-- case: a value in a vector's metadata
CREATE TABLE memories (id INTEGER PRIMARY KEY, content); INSERT INTO memories VALUES (1, 'Plays cello'), (2, 'Plays cello');
CREATE VIRTUAL TABLE memories_vec USING vec0(embedding float[2], privacy TEXT);
INSERT INTO memories_vec (rowid, privacy, embedding) VALUES (1, 'secret', '[1,0]'), (2, 'public', '[1,0]');
CREATE TRIGGER gone AFTER DELETE ON memories BEGIN DELETE FROM memories_vec WHERE rowid = old.id; END;

-- case: only the copy has a vector
CREATE TABLE memories (id INTEGER PRIMARY KEY, content); INSERT INTO memories VALUES (1, 'Plays cello'), (2, 'Plays cello');
CREATE VIRTUAL TABLE memories_vec USING vec0(embedding float[2]); INSERT INTO memories_vec (rowid, embedding) VALUES (2, '[1,0]');

-- case: a body that only the search index has
CREATE TABLE notes (id INTEGER PRIMARY KEY, title); INSERT INTO notes VALUES (1, 'Scan'), (2, 'Scan');
CREATE VIRTUAL TABLE notes_fts USING fts5(ocr); INSERT INTO notes_fts (rowid, ocr) VALUES (1, 'gas bill'), (2, 'birth certificate');
CREATE TRIGGER gone AFTER DELETE ON notes BEGIN DELETE FROM notes_fts WHERE rowid = old.id; END;

-- case: a time of day
CREATE TABLE notes (id INTEGER PRIMARY KEY, content, time); INSERT INTO notes VALUES (1, 'Take the drops', '08:00'), (2, 'Take the drops', '20:00');

-- case: a duration
CREATE TABLE notes (id INTEGER PRIMARY KEY, content, time INTEGER); INSERT INTO notes VALUES (1, 'Practised scales', 20), (2, 'Practised scales', 45);

-- case: a time to come
CREATE TABLE notes (id INTEGER PRIMARY KEY, content, datetime); INSERT INTO notes VALUES (1, 'Service the boiler', '2098-10-01'), (2, 'Service the boiler', '2099-10-01');

-- case: a time of measuring beside that of writing
CREATE TABLE observations (id INTEGER PRIMARY KEY, content, recorded_at, created_at);
INSERT INTO observations VALUES (1, 'Frost on the pond', '2024-01-05', '2025-02-01'), (2, 'Frost on the pond', '2024-12-20', '2025-02-01');

-- case: a vector that is a word
CREATE TABLE findings (id INTEGER PRIMARY KEY, summary, vector); INSERT INTO findings VALUES (1, 'Weak password', 'ssh'), (2, 'Weak password', 'vpn');

-- case: long numbers in JSON
CREATE TABLE memories (id INTEGER PRIMARY KEY, content, extra);
INSERT INTO memories VALUES (1, 'Card saved', '{"n":123456789012345678901}'), (2, 'Card saved', '{"n":123456789012345678902}');

-- case: empty and absent
CREATE TABLE notes (id INTEGER PRIMARY KEY, body, lock); INSERT INTO notes VALUES (1, 'Diary', NULL), (2, 'Diary', '');

-- case: a counted text id in JSON
CREATE TABLE notes (id TEXT PRIMARY KEY, body); INSERT INTO notes VALUES ('note-1', 'Packing list'), ('note-2', 'Packing list');
CREATE TABLE layout (state); INSERT INTO layout VALUES ('{"tabs":["note-2"]}');

-- case: a counted text id in prose
CREATE TABLE memories (id TEXT PRIMARY KEY, content);
INSERT INTO memories VALUES ('m1', 'Plays cello'), ('m2', 'Plays cello'), ('m3', 'Needs strings, see [[m2]].');

-- case: an address with a small number
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Packing list'), (2, 'Packing list');
CREATE TABLE shortcuts (href); INSERT INTO shortcuts VALUES ('app://notes/2'), ('app://photos/900');

-- case: ids as the names in JSON
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Packing list'), (2, 'Packing list');
CREATE TABLE board (places); INSERT INTO board VALUES ('{"2":"top left"}');

-- case: a list with commas
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Verse'), (2, 'Verse'), (3, 'Chorus');
CREATE TABLE songs (parts); INSERT INTO songs VALUES ('3,2,3');

-- case: a typed id that is named after another table
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Verse'), (2, 'Verse');
CREATE TABLE items (id INTEGER PRIMARY KEY, price); INSERT INTO items VALUES (1, 30), (2, 40);
CREATE TABLE stars (item_kind, item_id); INSERT INTO stars VALUES (70, 2);

-- case: a copy goes beside bytes that begin like JSON
-- left: notes 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Verse'), (2, 'Verse');
CREATE TABLE samples (wave); INSERT INTO samples VALUES (x'5bff32fe');

-- case: a whole number that was bound as REAL
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Verse'), (2, 'Verse');
CREATE TABLE desk (slot); INSERT INTO desk VALUES (2.0);

-- case: a loose link to an owner, with a right and a time
CREATE TABLE notes (id TEXT PRIMARY KEY, body); INSERT INTO notes VALUES ('@a', 'Verse'), ('@b', 'Verse');
CREATE TABLE grants (id INTEGER PRIMARY KEY, note_id, user_id, role, created_at);
INSERT INTO grants VALUES (1, '@a', 'ines', 'editor', '2025-01-01'), (2, '@b', 'omar', 'editor', '2025-01-01');

-- case: a copy goes whose UUID is in braces
-- left: notes 1
CREATE TABLE notes (id TEXT PRIMARY KEY, body); INSERT INTO notes VALUES ('{@a}', 'Verse'), ('{@b}', 'Verse');

-- case: a binary id that is mentioned as text
CREATE TABLE notes (id BLOB PRIMARY KEY, body);
INSERT INTO notes VALUES (x'8f14e45fceea467a9575d1b1c3a0e7f2', 'Packing list'), (x'c9f0f895fb98491b8e2d5a7c6b4e3d21', 'Packing list');
CREATE TABLE recent (item); INSERT INTO recent VALUES ('C9F0F895-FB98-491B-8E2D-5A7C6B4E3D21');

-- case: the id of a table without a key is mentioned
CREATE TABLE notes (id, body); INSERT INTO notes VALUES (11, 'Packing list'), (12, 'Packing list');
CREATE TABLE desk (slot); INSERT INTO desk VALUES (12);

-- case: the end of a composite key is mentioned
CREATE TABLE notes (user_id, id, body, PRIMARY KEY (user_id, id)); INSERT INTO notes VALUES ('ines', 1, 'Packing list'), ('ines', 2, 'Packing list');
CREATE TABLE desk (slot); INSERT INTO desk VALUES (2);

-- case: a child's id is mentioned
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Floor plan'), (2, 'Floor plan');
CREATE TABLE files (id TEXT PRIMARY KEY, note NOT NULL REFERENCES notes, path); INSERT INTO files VALUES ('@a', 1, 'plan.pdf'), ('@b', 2, 'plan.pdf');
CREATE TABLE mail (html); INSERT INTO mail VALUES ('<a href="https://example.org/f/@b">plan</a>');

-- case: grandchildren differ
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Lunch poll'), (2, 'Lunch poll');
CREATE TABLE choices (id INTEGER PRIMARY KEY, note NOT NULL REFERENCES notes, caption); INSERT INTO choices VALUES (51, 1, 'Soup'), (52, 2, 'Soup');
CREATE TABLE ballots (choice NOT NULL REFERENCES choices, remark); INSERT INTO ballots VALUES (51, 'too salty'), (52, 'lovely');

-- case: a child with a second pointer that is not used
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Receipts'), (2, 'Receipts');
CREATE TABLE scans (note NOT NULL REFERENCES notes, moved_from REFERENCES notes, image); INSERT INTO scans VALUES (1, NULL, x'aa'), (2, NULL, x'bb');

-- case: one child and two equal ones
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Order'), (2, 'Order');
CREATE TABLE parts (note NOT NULL REFERENCES notes, what); INSERT INTO parts VALUES (1, 'hinge'), (2, 'hinge'), (2, 'hinge');

-- case: a trigger books a debit
CREATE TABLE memories (id INTEGER PRIMARY KEY, user_id, content); INSERT INTO memories VALUES (1, 70, 'Plays cello'), (2, 70, 'Plays cello');
CREATE TABLE credits (user_id, delta);
CREATE TRIGGER gone AFTER DELETE ON memories BEGIN INSERT INTO credits VALUES (old.user_id, -50); END;

-- case: a trigger queues a shared file for deletion
CREATE TABLE notes (id INTEGER PRIMARY KEY, body, photo); INSERT INTO notes VALUES (1, 'Our house', 'h.jpg'), (2, 'Our house', 'h.jpg');
CREATE TABLE doomed (file); CREATE TRIGGER gone AFTER DELETE ON notes BEGIN INSERT INTO doomed VALUES (old.photo); END;

-- case: a trigger deletes by the text
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Our house'), (2, 'Our house');
CREATE TRIGGER gone AFTER DELETE ON notes BEGIN DELETE FROM notes WHERE body = old.body; END;

-- case: a table that may only grow does not stop another's clean
-- left: notes 2
-- left: memories 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Signed'), (2, 'Signed');
CREATE TRIGGER forever BEFORE DELETE ON notes BEGIN SELECT RAISE(ABORT, 'notes are for ever'); END;
CREATE TABLE memories (id INTEGER PRIMARY KEY, content); INSERT INTO memories VALUES (1, 'Plays cello'), (2, 'Plays cello');

-- case: a trigger turns a delete into a mark
-- same: SELECT * FROM notes
CREATE TABLE notes (id INTEGER PRIMARY KEY, body, binned); INSERT INTO notes VALUES (1, 'Signed', 0), (2, 'Signed', 0);
CREATE TRIGGER bin BEFORE DELETE ON notes BEGIN UPDATE notes SET binned = 1 WHERE id = old.id; SELECT RAISE(IGNORE); END;

-- case: the same alarm on two nights
CREATE TABLE alerts (id INTEGER PRIMARY KEY, message, ts); INSERT INTO alerts VALUES (1, 'Freezer is warm', 1750000000), (2, 'Freezer is warm', 1750086400);

-- case: a fact that changed back, written out of order
-- same: SELECT content FROM memories ORDER BY created_at DESC LIMIT 1
-- left: memories 2
CREATE TABLE memories (id INTEGER PRIMARY KEY, content, created_at);
INSERT INTO memories VALUES (1, 'Drinks coffee', '2025-06-01'), (2, 'Drinks coffee', '2023-06-01'), (3, 'Gave up coffee', '2024-06-01');

-- case: a burst of one event goes
-- left: alerts 1
CREATE TABLE alerts (id INTEGER PRIMARY KEY, message, ts); INSERT INTO alerts VALUES (1, 'Freezer is warm', 1750000000), (2, 'Freezer is warm', 1750000030);

-- case: a copy goes from a table without a key
-- left: notes 1
CREATE TABLE notes (id, body); INSERT INTO notes VALUES (11, 'Packing list'), (12, 'Packing list');

-- case: a copy goes whatever its own key is called
-- left: notes 1
-- left: memories 1
CREATE TABLE notes (noteid INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Packing list'), (2, 'Packing list');
CREATE TABLE memories (id_memory TEXT PRIMARY KEY, content); INSERT INTO memories VALUES ('@a', 'Plays cello'), ('@b', 'Plays cello');

-- case: a copy goes though its JSON is spelled otherwise
-- left: memories 1
CREATE TABLE memories (id INTEGER PRIMARY KEY, content, extra, time);
INSERT INTO memories VALUES (1, 'Plays cello', '{"a":1,"b":[2.5]}', '2025-01-01 10:00'), (2, 'Plays cello', '{ "b": [2.5], "a": 1 }', '2025-03-01 10:00');

-- case: a copy goes beside other things' addresses
-- left: notes 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Packing list'), (2, 'Packing list');
CREATE TABLE shortcuts (href, model); INSERT INTO shortcuts VALUES ('app://photos/2', 'llama-2');

-- case: tags with long ids are united
-- same: SELECT DISTINCT tag_id FROM note_tags ORDER BY 1
-- left: notes 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Packing list'), (2, 'Packing list');
CREATE TABLE tags (id TEXT PRIMARY KEY, name); INSERT INTO tags VALUES ('@a', 'travel'), ('@b', 'summer');
CREATE TABLE note_tags (note_id REFERENCES notes ON DELETE CASCADE, tag_id REFERENCES tags, PRIMARY KEY (note_id, tag_id));
INSERT INTO note_tags VALUES (1, '@a'), (2, '@a'), (2, '@b');

-- case: equal children go with their copy
-- same: SELECT DISTINCT what FROM parts JOIN notes ON notes.id = note
-- left: parts 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Order'), (2, 'Order');
CREATE TABLE parts (note NOT NULL REFERENCES notes ON DELETE CASCADE, what); INSERT INTO parts VALUES (1, 'hinge'), (2, 'hinge');

-- case: a long id that matches is repointed
-- same: SELECT content FROM plans JOIN memories ON memories.id = because
-- left: memories 2
CREATE TABLE memories (id TEXT PRIMARY KEY, content); INSERT INTO memories VALUES ('@a', 'Plays cello'), ('@b', 'Plays cello'), ('@c', 'Has twins');
CREATE TABLE plans (step, because); INSERT INTO plans VALUES ('buy rosin', '@b');

-- case: a trigger that logs the id lets a copy go
-- left: notes 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Order'), (2, 'Order');
CREATE TABLE to_sync (change); CREATE TRIGGER gone AFTER DELETE ON notes BEGIN INSERT INTO to_sync VALUES (json_object('gone', old.id)); END;

-- case: a trigger that stamps a repointed row lets a copy go
-- same: SELECT body FROM plans JOIN notes ON notes.id = note
-- left: notes 1
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Order'), (2, 'Order');
CREATE TABLE plans (step, note REFERENCES notes, updated_at); INSERT INTO plans VALUES ('ring them', 2, '2025-01-01');
CREATE TRIGGER stamp AFTER UPDATE OF note ON plans BEGIN UPDATE plans SET updated_at = datetime() WHERE rowid = new.rowid; END;

-- case: two tables' triggers each delete their own rows' data
-- left: notes 1
-- left: memories 1
-- left: thumbs 1
CREATE TABLE memories (id INTEGER PRIMARY KEY, content); INSERT INTO memories VALUES (1, 'Plays cello'), (2, 'Plays cello');
CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (31, 'Order'), (32, 'Order');
CREATE TABLE thumbs (of_row, image); INSERT INTO thumbs VALUES (31, x'aa'), (32, x'aa');
CREATE TRIGGER gone AFTER DELETE ON notes BEGIN DELETE FROM thumbs WHERE of_row = old.id; END;

-- case: a vector goes with its copy
-- left: memories 1
-- left: memories_vec 1
CREATE TABLE memories (id INTEGER PRIMARY KEY, user_id, content); INSERT INTO memories VALUES (1, 'ines', 'Plays cello'), (2, 'ines', 'Plays cello');
CREATE VIRTUAL TABLE memories_vec USING vec0(shard TEXT PARTITION KEY, embedding float[2]);
INSERT INTO memories_vec (rowid, shard, embedding) VALUES (1, 'ines', '[1,0]'), (2, 'ines', '[1,0.001]');

-- case: two owners with the same id each lose their own copy
-- left: notes 2
CREATE TABLE notes (user_id, id, body, PRIMARY KEY (user_id, id));
INSERT INTO notes VALUES ('ines', 1, 'Order'), ('ines', 2, 'Order'), ('omar', 1, 'Order'), ('omar', 2, 'Order');
