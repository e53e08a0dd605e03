ALTER TABLE runs ADD COLUMN fault TEXT;
ALTER TABLE runs ADD COLUMN links TEXT;
ALTER TABLE runs ADD COLUMN cost_is_bound INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET cost_is_bound = 1 WHERE status = 'cancelled' AND output_tokens > 0;

-- The requests under way. Their sums stand in spending.
CREATE TABLE reservations (
    id TEXT PRIMARY KEY,
    consumer_id TEXT NOT NULL,
    theme TEXT NOT NULL,
    payer TEXT NOT NULL,
    day TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    tokens BIGINT NOT NULL
);
UPDATE spending SET reserved_usd = 0, reserved_tokens = 0;
UPDATE chores SET details = '{"api": "assistants", ' || substr(details, 2) WHERE kind = 'delete_remote';
