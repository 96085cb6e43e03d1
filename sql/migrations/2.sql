-- From stored format 1 to 2. core_2.sql follows.
ALTER TABLE main.tidy_ledger ADD COLUMN text_id INTEGER;
ALTER TABLE main.tidy_ledger_past ADD COLUMN text_id;
