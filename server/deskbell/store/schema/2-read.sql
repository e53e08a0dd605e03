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
