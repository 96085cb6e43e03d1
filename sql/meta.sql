-- The stored format's version, and a row for each installed part. While a batch writes, a row named 'in_batch' tells
-- our own triggers to stand still; it is gone before the commit.
CREATE TABLE main.tidy_meta ( /* sqlite-tidy */
  name  TEXT NOT NULL PRIMARY KEY,
  value NOT NULL
) WITHOUT ROWID;

INSERT INTO main.tidy_meta VALUES ('format', 3);
