-- The blob whose bytes this one's frame was compressed against.
ALTER TABLE blobs ADD base BLOB;

-- SQLite does not notice a changed byte inside a value. Older rows have no sum.
ALTER TABLE runs ADD sum INTEGER;
ALTER TABLE journal ADD sum INTEGER;
ALTER TABLE marks ADD sum INTEGER;
ALTER TABLE receipts ADD sum INTEGER;
ALTER TABLE files ADD sum INTEGER;
ALTER TABLE git_objects ADD sum INTEGER;
ALTER TABLE reviews ADD sum INTEGER;
ALTER TABLE imports ADD sum INTEGER;

-- The size of blobs/ and output/, so that `status` need not list them.
CREATE TABLE tally (bytes INTEGER NOT NULL) STRICT;
INSERT INTO tally VALUES (0);
