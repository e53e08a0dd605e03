CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL, -- folder or crawl
    source TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL DEFAULT '',
    url TEXT,
    stamp TEXT,
    indexed_at REAL,
    problem TEXT NOT NULL DEFAULT ''
);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    document INTEGER NOT NULL,
    heading TEXT NOT NULL,
    text TEXT NOT NULL,
    stems TEXT NOT NULL,
    letters TEXT NOT NULL
);
CREATE INDEX passages_by_document ON passages (document);
-- The terms come ready analysed, so the tokenizer only splits at spaces.
CREATE VIRTUAL TABLE postings USING fts5(
    terms, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_#!.'"
);
-- FTS5 would have to walk a term's postings to count them.
CREATE TABLE terms (term TEXT PRIMARY KEY, passages INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO facts VALUES ('passages', 0), ('letters', 0);
