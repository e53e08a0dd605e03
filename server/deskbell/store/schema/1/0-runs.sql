CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    theme TEXT NOT NULL,
    source TEXT NOT NULL,
    token_hash TEXT,
    visitor TEXT,
    visitor_id TEXT,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX conversations_by_age ON conversations (theme, updated_at);
CREATE INDEX conversations_by_visitor ON conversations (visitor_id) WHERE visitor_id IS NOT NULL;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    client_id TEXT,
    queue TEXT NOT NULL,
    options TEXT NOT NULL,
    status TEXT NOT NULL,
    epoch INTEGER NOT NULL DEFAULT 0,
    due_at DOUBLE PRECISION,
    version INTEGER NOT NULL DEFAULT 0,
    takeovers INTEGER NOT NULL DEFAULT 0,
    retries INTEGER NOT NULL DEFAULT 0,
    text TEXT NOT NULL DEFAULT '',
    result TEXT,
    notes TEXT NOT NULL DEFAULT '{}',
    hook_error TEXT,
    error_code TEXT,
    error TEXT,
    payer TEXT,
    cost_usd DOUBLE PRECISION NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    rating TEXT,
    comment TEXT NOT NULL DEFAULT '',
    created_at DOUBLE PRECISION NOT NULL,
    first_text_at DOUBLE PRECISION,
    ended_at DOUBLE PRECISION
);
CREATE UNIQUE INDEX runs_by_client ON runs (conversation_id, client_id);
CREATE UNIQUE INDEX runs_one_active ON runs (conversation_id) WHERE ended_at IS NULL;
CREATE INDEX runs_due ON runs (due_at) WHERE ended_at IS NULL;
CREATE INDEX runs_in_queue ON runs (queue, status) WHERE ended_at IS NULL;

CREATE TABLE messages (
    id SERIAL_KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    run_id TEXT,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    native TEXT,
    file_name TEXT,
    file_type TEXT,
    created_at DOUBLE PRECISION NOT NULL,
    file_data BYTEA
);
CREATE INDEX messages_by_conversation ON messages (conversation_id, id);

CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    message_id BIGINT NOT NULL,
    position INTEGER NOT NULL,
    model_id TEXT NOT NULL,
    name TEXT NOT NULL,
    label TEXT NOT NULL,
    arguments TEXT NOT NULL,
    state TEXT NOT NULL,
    output TEXT NOT NULL DEFAULT '',
    error TEXT NOT NULL DEFAULT '',
    shown TEXT NOT NULL DEFAULT '{}',
    expires_at DOUBLE PRECISION,
    started_at DOUBLE PRECISION,
    ended_at DOUBLE PRECISION
);
CREATE INDEX calls_by_conversation ON calls (conversation_id);

CREATE TABLE events (
    id SERIAL_KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run_id, id);

CREATE TABLE chores (
    id SERIAL_KEY,
    kind TEXT NOT NULL,
    details TEXT NOT NULL,
    run_id TEXT NOT NULL,
    queue TEXT NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    due_at DOUBLE PRECISION
);
CREATE INDEX chores_due ON chores (queue, due_at);
CREATE INDEX chores_by_run ON chores (run_id);

CREATE TABLE consumers (
    id TEXT NOT NULL,
    queue TEXT NOT NULL,
    alive_until DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (id, queue)
);

CREATE TABLE spending (
    theme TEXT NOT NULL,
    payer TEXT NOT NULL,
    day TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL DEFAULT 0,
    tokens BIGINT NOT NULL DEFAULT 0,
    reserved_usd DOUBLE PRECISION NOT NULL DEFAULT 0,
    reserved_tokens BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (payer, theme, day)
);

CREATE TABLE rates (
    key TEXT PRIMARY KEY,
    clear_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE site_values (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
