CREATE TABLE published (
    theme TEXT PRIMARY KEY,
    version INTEGER NOT NULL DEFAULT 0,
    edits TEXT NOT NULL DEFAULT '{}',
    is_offline INTEGER NOT NULL DEFAULT 0
);
