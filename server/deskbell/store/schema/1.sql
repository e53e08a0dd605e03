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
    counted_on TEXT, -- its day in daily_counts
    ended_at DOUBLE PRECISION
);
CREATE UNIQUE INDEX runs_by_client ON runs (conversation_id, client_id);
CREATE UNIQUE INDEX runs_one_active ON runs (conversation_id) WHERE ended_at IS NULL;
CREATE INDEX runs_due ON runs (due_at) WHERE ended_at IS NULL;
CREATE INDEX runs_uncompacted ON runs (ended_at) WHERE ended_at IS NOT NULL AND due_at IS NOT NULL;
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
    verdict TEXT, -- of an editor, on an unknown outcome: happened or did_not_happen
    verdict_note TEXT NOT NULL DEFAULT '',
    settled_at DOUBLE PRECISION,
    counted_for TEXT, -- the theme, unless the call is somebody's trial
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

-- The ways into the list of conversations.
CREATE INDEX conversations_real ON conversations (id) WHERE source IN ('visitor', 'program');
CREATE INDEX conversations_trials ON conversations (id) WHERE source NOT IN ('visitor', 'program');
CREATE INDEX runs_rated_down ON runs (conversation_id) WHERE rating = 'down';
CREATE INDEX runs_failed ON runs (conversation_id) WHERE status = 'failed';
CREATE INDEX calls_unsettled ON calls (conversation_id) WHERE state = 'unknown' AND verdict IS NULL;

-- Visitors' runs by the theme's day. Nothing here points to a conversation, so it outlives erasure.
CREATE TABLE daily_counts (
    theme TEXT NOT NULL,
    day TEXT NOT NULL,
    conversations INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    rated_up INTEGER NOT NULL,
    rated_down INTEGER NOT NULL,
    timed INTEGER NOT NULL,
    first_text_seconds DOUBLE PRECISION NOT NULL, -- the sum over the timed runs
    PRIMARY KEY (theme, day)
);

CREATE INDEX calls_by_tool ON calls (counted_for, name, ended_at) WHERE state IN ('done', 'failed', 'unknown');

CREATE TABLE published (
    theme TEXT PRIMARY KEY,
    version INTEGER NOT NULL DEFAULT 0,
    edits TEXT NOT NULL DEFAULT '{}',
    is_offline INTEGER NOT NULL DEFAULT 0,
    draft TEXT NOT NULL DEFAULT '{}',
    revision INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE versions (
    theme TEXT NOT NULL,
    number INTEGER NOT NULL,
    edits TEXT NOT NULL,
    note TEXT NOT NULL,
    restores INTEGER,
    created_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (theme, number)
);

CREATE TABLE handovers (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    state TEXT NOT NULL, -- waiting, held or closed
    reason TEXT NOT NULL,
    contact TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX handovers_in_inbox ON handovers (state, created_at, conversation_id);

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
CREATE INDEX unanswered_by_theme ON unanswered (theme, created_at);
CREATE INDEX unanswered_by_conversation ON unanswered (conversation_id);

CREATE TABLE index_requests (
    theme TEXT PRIMARY KEY,
    number INTEGER NOT NULL, -- each machine's index remembers the last one that it has served
    requested_at DOUBLE PRECISION NOT NULL
);
