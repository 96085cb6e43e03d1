-- What stored format 3 changed in the tables of format 2.
ALTER TABLE main.tidy_batches ADD COLUMN action TEXT;
ALTER TABLE main.tidy_batches ADD COLUMN backup TEXT;
ALTER TABLE main.tidy_batches ADD COLUMN rules TEXT;
ALTER TABLE main.tidy_batches ADD COLUMN side_effects TEXT;
