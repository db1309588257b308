CREATE TABLE passes (
    position INTEGER PRIMARY KEY,
    body     TEXT NOT NULL
) STRICT;
