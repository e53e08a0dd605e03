"""The descriptions of "python" and "mcp" tools, as consumers found them and as they were accepted."""

import json
from collections.abc import Iterable
from dataclasses import asdict

from deskbell.errors import Fault
from deskbell.records.findings import Finding
from deskbell.records.theme import Tool
from deskbell.store.database import Database, Row

_ONE_TOOL = "theme = ? AND server = ? AND name = ?"


class Findings:
    def __init__(self, database: Database) -> None:
        self._db = database

    def of_tools(self, theme: str, tools: Iterable[Tool]) -> dict[str, Finding]:
        """Give, by name, the findings of those tools that have one."""
        keys = {tool.name: _key(tool) for tool in tools if tool.kind != "function"}
        rows = self._db.query("SELECT * FROM tool_findings WHERE theme = ?", theme) if keys else []
        by_key = {(row["server"], row["name"]): row for row in rows}
        return {name: _finding(by_key[key]) for name, key in keys.items() if key in by_key}

    def record(self, theme: str, tool: Tool, finding: Finding) -> Finding:
        """Store what was found. The caller has masked any secret in the finding's fault.

        An MCP server's first description is accepted without review, and so is every description of a function.
        """
        found = json.dumps(finding.found)
        with self._db.transaction():
            rows = self._db.query(
                "INSERT INTO tool_findings VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (theme, server, name) DO UPDATE "
                "SET found = excluded.found, fault = excluded.fault, asked_at = excluded.asked_at, accepted = CASE "
                "WHEN tool_findings.accepted = 'null' OR (excluded.server = '' AND excluded.found <> 'null') "
                "THEN excluded.found ELSE tool_findings.accepted END RETURNING *",
                theme,
                *_key(tool),
                found,
                json.dumps(finding.fault and asdict(finding.fault)),
                found,
                finding.asked_at,
            )
        return _finding(rows[0])

    def accept(self, theme: str, tool: Tool, digest: str) -> bool:
        """Accept what was found, unless it is no longer the description with this digest."""
        finding = self.of_tools(theme, [tool]).get(tool.name)
        if finding is None or finding.found is None or finding.digest != digest:
            return False
        sql = f"UPDATE tool_findings SET accepted = ? WHERE {_ONE_TOOL}"
        self._db.execute(sql, json.dumps(finding.found), theme, *_key(tool))
        return True


def _key(tool: Tool) -> tuple[str, str]:
    return (tool.server.name, tool.name_on_server) if tool.server else ("", tool.name)


def _finding(row: Row) -> Finding:
    fault = json.loads(row["fault"])
    return Finding(json.loads(row["found"]), fault and Fault(**fault), json.loads(row["accepted"]), row["asked_at"])
