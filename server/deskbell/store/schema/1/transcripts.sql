ALTER TABLE calls ADD COLUMN verdict TEXT; -- of an editor, on an unknown outcome: happened or did_not_happen
ALTER TABLE calls ADD COLUMN verdict_note TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN settled_at DOUBLE PRECISION;

-- The ways into the list of conversations.
CREATE INDEX conversations_real ON conversations (id) WHERE source IN ('visitor', 'program');
CREATE INDEX conversations_trials ON conversations (id) WHERE source NOT IN ('visitor', 'program');
CREATE INDEX runs_rated_down ON runs (conversation_id) WHERE rating = 'down';
CREATE INDEX runs_failed ON runs (conversation_id) WHERE status = 'failed';
CREATE INDEX calls_unsettled ON calls (conversation_id) WHERE state = 'unknown' AND verdict IS NULL;
