-- What a tool's preview told the visitor who was asked to confirm the call.
ALTER TABLE calls ADD COLUMN summary TEXT NOT NULL DEFAULT '';

-- What consumers found out about "python" and "mcp" tools. found, fault and accepted hold JSON.
CREATE TABLE tool_findings (
    theme TEXT NOT NULL,
    server TEXT NOT NULL, -- empty for a Python function
    name TEXT NOT NULL, -- on the server, or of the function
    found TEXT NOT NULL,
    fault TEXT NOT NULL,
    accepted TEXT NOT NULL,
    asked_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (theme, server, name)
);
