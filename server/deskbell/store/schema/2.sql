ALTER TABLE runs ADD COLUMN fault TEXT;
ALTER TABLE runs ADD COLUMN links TEXT;
ALTER TABLE runs ADD COLUMN cost_is_bound INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET cost_is_bound = 1 WHERE status = 'cancelled' AND output_tokens > 0;
-- A visitor's run now has its day from the start. The theme's time zone is not in the database.
UPDATE runs SET counted_on = utc_day(created_at)
    WHERE ended_at IS NULL AND conversation_id IN (SELECT id FROM conversations WHERE source = 'visitor');

-- The requests under way. Their sums stand in spending.
CREATE TABLE reservations (
    id TEXT PRIMARY KEY,
    consumer_id TEXT NOT NULL,
    run_id TEXT NOT NULL, -- no reference, since erasing a run must not free what it spends
    theme TEXT NOT NULL,
    payer TEXT NOT NULL,
    day TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL -- a part of the tokens
);
UPDATE spending SET reserved_usd = 0, reserved_tokens = 0;
ALTER TABLE chores RENAME TO outbox;
UPDATE outbox SET details = '{"api": "assistants", ' || substr(details, 2) WHERE kind = 'delete_remote';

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

-- The files and text entries that editors add to a bot's knowledge.
CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    theme TEXT NOT NULL,
    name TEXT NOT NULL,
    title TEXT NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL,
    download_base TEXT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX uploads_by_theme ON uploads (theme);

-- In parts, so that a download never holds a whole file in memory.
CREATE TABLE upload_parts (
    upload_id TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (upload_id, number)
);

CREATE TABLE left_out_sources (
    theme TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (theme, source)
);

-- What a tool's preview told the visitor who was asked to confirm the call.
ALTER TABLE calls ADD COLUMN summary TEXT NOT NULL DEFAULT '';

-- What consumers found out about "python" and "mcp" tools. found, fault and accepted hold JSON.
CREATE TABLE tool_findings (
    theme TEXT NOT NULL,
    server TEXT NOT NULL, -- empty for a Python function
    name TEXT NOT NULL, -- on the server, or of the function
    found TEXT NOT NULL,
    fault TEXT NOT NULL,
    accepted TEXT NOT NULL,
    asked_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (theme, server, name)
);

-- The language of the visitor's latest message. Empty stands for the theme's default.
ALTER TABLE conversations ADD COLUMN language TEXT NOT NULL DEFAULT '';

-- How many of the bot's answers and the staff's replies the visitor has seen. Earlier answers count as seen.
ALTER TABLE conversations ADD COLUMN replies_read INTEGER NOT NULL DEFAULT 0;
UPDATE conversations SET replies_read = (
    SELECT count(*) FROM runs WHERE conversation_id = conversations.id
    AND ended_at IS NOT NULL AND status <> 'cancelled' AND (status <> 'completed' OR text <> '')
) WHERE source = 'visitor';

CREATE TABLE consents (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    version TEXT NOT NULL, -- a digest of the wording in all languages
    wording TEXT NOT NULL, -- in the language that the visitor read
    agreed_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (conversation_id, version)
);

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
