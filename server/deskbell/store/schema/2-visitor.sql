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
