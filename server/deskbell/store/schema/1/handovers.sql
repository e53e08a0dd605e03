CREATE TABLE handovers (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    state TEXT NOT NULL, -- waiting, held or closed
    reason TEXT NOT NULL,
    contact TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX handovers_in_inbox ON handovers (state, created_at, conversation_id);
