CREATE TABLE cases (
    id TEXT PRIMARY KEY,
    theme TEXT NOT NULL,
    script TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    conversation_id TEXT NOT NULL, -- no reference, since a case outlives its conversation
    visitor_id TEXT,
    trial_id TEXT REFERENCES conversations ON DELETE SET NULL,
    tried_on TEXT NOT NULL DEFAULT '',
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX cases_by_theme ON cases (theme, id);
CREATE INDEX cases_by_conversation ON cases (conversation_id);
CREATE INDEX cases_by_visitor ON cases (visitor_id);
CREATE INDEX cases_by_trial ON cases (trial_id);
