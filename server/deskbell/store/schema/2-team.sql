CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    display_name TEXT NOT NULL DEFAULT '',
    role TEXT NOT NULL,
    themes TEXT NOT NULL DEFAULT '[]', -- empty for all
    password_hash TEXT NOT NULL DEFAULT '',
    invitation_hash TEXT NOT NULL DEFAULT '',
    invitation_expires_at DOUBLE PRECISION NOT NULL DEFAULT 0,
    totp_secret TEXT NOT NULL DEFAULT '',
    totp_step BIGINT NOT NULL DEFAULT 0, -- of the last code that was used
    recovery_hashes TEXT NOT NULL DEFAULT '[]'
);
INSERT INTO accounts (name, role, password_hash) SELECT 'admin', 'admin', value FROM site_values WHERE key = 'admin_password_hash';

CREATE TABLE logins (
    token_hash TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE audit_log (
    id TEXT PRIMARY KEY,
    at DOUBLE PRECISION NOT NULL,
    actor TEXT NOT NULL, -- no reference, since the log outlives an account
    action TEXT NOT NULL,
    theme TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE INDEX audit_log_by_actor ON audit_log (actor, action, at);

-- What became of each form, so that one sent twice is done once.
CREATE TABLE receipts (
    key TEXT PRIMARY KEY,
    outcome TEXT,
    created_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE notes (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    author TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX notes_by_conversation ON notes (conversation_id);

-- Answers that somebody has taken off "Needs attention".
CREATE TABLE reviewed_runs (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind TEXT NOT NULL,
    PRIMARY KEY (run_id, kind)
);

-- The ids of what was erased on request, for a restore to erase again.
CREATE TABLE erasures (id TEXT PRIMARY KEY);

ALTER TABLE messages ADD COLUMN author TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN author_display_name TEXT NOT NULL DEFAULT '';
ALTER TABLE versions ADD COLUMN author TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN settled_by TEXT NOT NULL DEFAULT '';
ALTER TABLE handovers ADD COLUMN assignee TEXT NOT NULL DEFAULT '';
ALTER TABLE handovers ADD COLUMN held_at DOUBLE PRECISION NOT NULL DEFAULT 0; -- when the staff last took over or replied
UPDATE handovers SET held_at = (SELECT updated_at FROM conversations WHERE id = conversation_id);

ALTER TABLE corrections ADD COLUMN author TEXT NOT NULL DEFAULT '';
-- Whose question it was made from, so that an erasure finds it.
ALTER TABLE corrections ADD COLUMN conversation_id TEXT;
ALTER TABLE corrections ADD COLUMN visitor_id TEXT;
UPDATE corrections SET conversation_id = asked.conversation_id, visitor_id = asked.visitor_id
FROM (
    SELECT conversation_id, visitor_id, theme, text FROM messages JOIN conversations ON conversations.id = conversation_id
    WHERE role = 'visitor' AND text IN (SELECT question FROM corrections)
) AS asked WHERE asked.text = corrections.question AND asked.theme = corrections.theme;
