"""Reads a theme's `mcp_servers`."""

from deskbell.records import Json
from deskbell.records.theme import McpServer
from deskbell.themes.report import Place, Report, quote
from deskbell.themes.shape import check_shape

_ONE_LIST = 'Give the program and its arguments as one list: "command": ["npx", "-y", "a-server"].'
_NAMES_ONLY = 'Put the values in .env, and list their names here: "env": ["SHOP_TOKEN"].'
# What the settings of other MCP clients have, and what to write here instead.
_FOREIGN_KEYS = {
    "args": _ONE_LIST,
    "headers": 'Put the token in .env, and name it in "api_key_env".',
    "type": 'Remove it: "command" means stdio, and "url" Streamable HTTP.',
}


def read_servers(conf: Json, report: Report) -> dict[str, McpServer]:
    return {
        name: _read_server(name, raw, ("chatbot", "mcp_servers", name), report)
        for name, raw in conf.get("mcp_servers", {}).items()
    }


def _read_server(name: str, raw: object, place: Place, report: Report) -> McpServer:
    if not isinstance(raw, dict):
        report.error(place, "A server is an object in { }.", 'Write {"command": [...]} or {"url": "..."}.')
        return McpServer(name)
    own = dict(raw)
    for key in [key for key in _FOREIGN_KEYS if key in own]:
        report.error((*place, key), f"The key {quote(key)} is unknown here.", _FOREIGN_KEYS[key])
        del own[key]
    for key, fix in (("command", _ONE_LIST), ("env", _NAMES_ONLY)):
        if not isinstance(own.get(key, []), list):  # the value is not repeated: it may hold a token
            report.error((*place, key), "This must be a list.", fix)
            del own[key]
    wrong = {at[0] for at in check_shape("mcp_server", own, place, report) if at}
    own = {key: value for key, value in own.items() if key not in wrong}
    if bool(raw.get("command")) == bool(raw.get("url")):
        report.error(place, 'A server needs either "command" or "url".', "Give exactly one of them.")
    elif "command" in own and "api_key_env" in own:
        report.error((*place, "api_key_env"), 'This is only sent to a "url".', _NAMES_ONLY)
    elif "url" in own and "env" in own:
        report.error((*place, "env"), 'This is only given to a "command".', _FOREIGN_KEYS["headers"])
    return McpServer(
        name,
        command=tuple(own.get("command", ())),
        env=tuple(own.get("env", ())),
        url=own.get("url", ""),
        api_key_env=own.get("api_key_env", ""),
        send_identity=own.get("send_identity", False),
    )
