ALTER TABLE unanswered ADD COLUMN query TEXT NOT NULL DEFAULT ''; -- what the model searched for
-- A question's vector is as personal as its words, so it is kept, and erased, with them.
ALTER TABLE unanswered ADD COLUMN model TEXT NOT NULL DEFAULT '';
ALTER TABLE unanswered ADD COLUMN vector BYTEA;

-- What a run's searches gave the model. Once the run has ended, only what its answer used.
CREATE TABLE found_passages (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest TEXT NOT NULL,
    position INTEGER NOT NULL,
    hit TEXT NOT NULL,
    PRIMARY KEY (run_id, digest)
);

CREATE TABLE invented_facts (
    run_id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    facts TEXT NOT NULL, -- a JSON list, as the answer spells them
    counted_for TEXT, -- the theme, unless the answer is somebody's trial
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX invented_facts_by_conversation ON invented_facts (conversation_id);
CREATE INDEX invented_facts_by_age ON invented_facts (created_at);
