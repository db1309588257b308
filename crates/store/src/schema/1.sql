CREATE TABLE runs (
    id         INTEGER PRIMARY KEY,
    slug       TEXT NOT NULL UNIQUE,
    uid        TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    worktree   TEXT NOT NULL,
    branch     TEXT,
    turn       INTEGER NOT NULL,
    hidden     INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE journal (
    position   INTEGER PRIMARY KEY,
    run        INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    body       TEXT NOT NULL,
    step       INTEGER,
    checkpoint TEXT
) STRICT;
CREATE INDEX journal_by_kind ON journal (run, kind);
CREATE UNIQUE INDEX journal_by_step ON journal (run, step) WHERE step IS NOT NULL;
CREATE UNIQUE INDEX journal_by_checkpoint ON journal (run, checkpoint) WHERE checkpoint IS NOT NULL;

CREATE TABLE marks (
    run  INTEGER NOT NULL,
    mark TEXT NOT NULL,
    step INTEGER NOT NULL,
    PRIMARY KEY (run, mark, step)
) STRICT, WITHOUT ROWID;

CREATE TABLE receipts (
    position INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    run      INTEGER NOT NULL,
    name     TEXT,
    inputs   BLOB,
    output   BLOB
) STRICT;
CREATE INDEX receipts_by_name ON receipts (run, name);
CREATE INDEX receipts_by_inputs ON receipts (inputs);
CREATE INDEX receipts_with_output ON receipts (run) WHERE output IS NOT NULL;

CREATE TABLE files (
    run   INTEGER NOT NULL,
    until INTEGER NOT NULL,
    path  BLOB NOT NULL,
    since INTEGER NOT NULL,
    entry BLOB NOT NULL,
    PRIMARY KEY (run, until, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
    digest BLOB NOT NULL UNIQUE,
    size   INTEGER NOT NULL,
    data   BLOB
) STRICT;

CREATE TABLE git_objects (
    id     BLOB PRIMARY KEY,
    digest BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE seen (
    worktree TEXT NOT NULL,
    path     BLOB NOT NULL,
    entry    BLOB NOT NULL,
    PRIMARY KEY (worktree, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE conversations (
    worktree TEXT NOT NULL,
    name     TEXT NOT NULL,
    heard_at INTEGER NOT NULL,
    busy     INTEGER NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (worktree, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE imports (
    position INTEGER PRIMARY KEY,
    kind     TEXT NOT NULL,
    run      TEXT,
    id       TEXT NOT NULL,
    at       INTEGER NOT NULL,
    digest   BLOB NOT NULL UNIQUE,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX imports_by_run ON imports (kind, run, at);
CREATE INDEX imports_by_time ON imports (kind, at, run);
CREATE INDEX imports_by_id ON imports (kind, id);
