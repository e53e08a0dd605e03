CREATE TABLE corrections (
    id TEXT PRIMARY KEY,
    theme TEXT NOT NULL,
    question TEXT NOT NULL,
    answer TEXT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX corrections_by_theme ON corrections (theme, updated_at);

CREATE TABLE unanswered (
    run_id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    theme TEXT NOT NULL,
    question TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX unanswered_by_theme ON unanswered (theme);
CREATE INDEX unanswered_by_conversation ON unanswered (conversation_id);

CREATE TABLE index_requests (
    theme TEXT PRIMARY KEY,
    number INTEGER NOT NULL, -- each machine's index remembers the last one that it has served
    requested_at DOUBLE PRECISION NOT NULL
);
