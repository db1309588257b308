CREATE TABLE belay.runs (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repository   text NOT NULL,
    name         text NOT NULL,
    uid          text NOT NULL,
    machine      text NOT NULL,
    push         bigint NOT NULL,
    entries      bigint NOT NULL DEFAULT 0,
    pushed_at    timestamptz NOT NULL,
    -- Null once it is closed or parked.
    listed_until timestamptz,
    card         text NOT NULL,
    -- How many of its journal entries are in `texts`.
    searchable   bigint NOT NULL DEFAULT 0,
    UNIQUE (repository, name, uid)
);
CREATE INDEX runs_listed ON belay.runs (listed_until) WHERE listed_until IS NOT NULL;

CREATE TABLE belay.texts (
    run    bigint NOT NULL REFERENCES belay.runs ON DELETE CASCADE,
    entry  bigint NOT NULL,
    part   bigint NOT NULL,
    kind   text NOT NULL,
    step   bigint,
    at     timestamptz NOT NULL,
    agent  text,
    id     text,
    text   text NOT NULL,
    -- In lower case, whatever the server's locale knows of that.
    folded text NOT NULL,
    PRIMARY KEY (run, entry, part)
);
CREATE INDEX texts_by_time ON belay.texts (at);
DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    CREATE INDEX texts_by_trigram ON belay.texts USING gin (folded gin_trgm_ops);
EXCEPTION WHEN OTHERS THEN
    -- Search then reads from the newest text back.
END $$;

CREATE TABLE belay.items (
    repository   text NOT NULL,
    name         text NOT NULL,
    added_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    push         bigint NOT NULL DEFAULT 0,
    -- The push at which a worker found nothing left to do.
    rested       bigint NOT NULL DEFAULT 0,
    fence        bigint NOT NULL DEFAULT 0,
    worker       text,
    machine      text,
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    PRIMARY KEY (repository, name)
);
CREATE INDEX items_moving ON belay.items (repository, added_at) WHERE rested < push;
CREATE INDEX items_leased ON belay.items (repository, leased_until);

CREATE TABLE belay.workers (
    repository  text NOT NULL,
    worker      text NOT NULL,
    alive_until timestamptz NOT NULL,
    PRIMARY KEY (repository, worker)
);

-- One call, so that a worker which stalls holds no lock. Returns the fence, or null.
CREATE FUNCTION belay.lease(
    _repository text, _name text, _worker text, _machine text,
    _seconds float8, _at_once bigint, _even_at_rest boolean
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    leased bigint;
    own    bigint;
    alive  bigint;
    given  bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('belay lease ' || _repository));
    DELETE FROM belay.workers WHERE repository = _repository AND alive_until < now();
    SELECT count(*) INTO alive FROM belay.workers WHERE repository = _repository;
    SELECT count(*), count(*) FILTER (WHERE worker = _worker) INTO leased, own
        FROM belay.items WHERE repository = _repository AND leased_until > now();
    -- No worker takes more than its share, so the work spreads.
    IF leased >= _at_once OR own * alive >= _at_once THEN
        RETURN NULL;
    END IF;
    INSERT INTO belay.items (repository, name) VALUES (_repository, _name) ON CONFLICT DO NOTHING;
    UPDATE belay.items
        SET worker = _worker, machine = _machine, fence = fence + 1, rested = 0,
            leased_until = clock_timestamp() + make_interval(secs => _seconds)
        WHERE repository = _repository AND name = _name
            AND leased_until <= now() AND (rested < push OR _even_at_rest)
        RETURNING fence INTO given;
    RETURN given;
END $$;
