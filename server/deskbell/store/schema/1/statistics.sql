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

ALTER TABLE runs ADD COLUMN counted_on TEXT; -- its day in daily_counts

ALTER TABLE calls ADD COLUMN counted_for TEXT; -- the theme, unless the call is somebody's trial
CREATE INDEX calls_by_tool ON calls (counted_for, name, ended_at) WHERE state IN ('done', 'failed', 'unknown');
