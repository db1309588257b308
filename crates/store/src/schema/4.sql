-- A run that went two ways is held twice, and both copies have its early receipts and rounds.
CREATE TABLE receipts_4 (
    position INTEGER PRIMARY KEY,
    id       TEXT NOT NULL,
    run      INTEGER NOT NULL,
    name     TEXT,
    inputs   BLOB,
    output   BLOB,
    UNIQUE (id, run)
) STRICT;
INSERT INTO receipts_4 SELECT * FROM receipts;
DROP TABLE receipts;
ALTER TABLE receipts_4 RENAME TO receipts;
CREATE INDEX receipts_by_name ON receipts (run, name);
CREATE INDEX receipts_by_inputs ON receipts (inputs);
CREATE INDEX receipts_with_output ON receipts (run) WHERE output IS NOT NULL;

CREATE TABLE reviews_4 (
    position INTEGER PRIMARY KEY,
    id       TEXT NOT NULL,
    run      INTEGER NOT NULL,
    body     TEXT NOT NULL,
    manifest TEXT NOT NULL,
    UNIQUE (id, run)
) STRICT;
INSERT INTO reviews_4 SELECT * FROM reviews;
DROP TABLE reviews;
ALTER TABLE reviews_4 RENAME TO reviews;
CREATE INDEX reviews_by_run ON reviews (run);

CREATE TABLE tracked (
    remote  TEXT NOT NULL,
    name    TEXT NOT NULL,
    run     INTEGER NOT NULL,
    push    INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    PRIMARY KEY (remote, name),
    UNIQUE (remote, run)
) STRICT, WITHOUT ROWID;
