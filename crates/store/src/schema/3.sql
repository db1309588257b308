CREATE TABLE passes (
    position INTEGER PRIMARY KEY,
    body     TEXT NOT NULL
) STRICT;

CREATE INDEX files_by_span ON files (run, length(until - since), since) WHERE until < 4294967295;
