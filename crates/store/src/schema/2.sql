CREATE TABLE reviews (
    position INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    run      INTEGER NOT NULL,
    body     TEXT NOT NULL,
    manifest TEXT NOT NULL
) STRICT;
CREATE INDEX reviews_by_run ON reviews (run);

CREATE TABLE review_calls (
    position INTEGER PRIMARY KEY,
    review   TEXT NOT NULL,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX calls_by_review ON review_calls (review);
