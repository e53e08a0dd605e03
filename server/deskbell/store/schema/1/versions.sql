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
