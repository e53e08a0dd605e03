"""An MCP server that offers the tools in a folder's tools.json, and writes each call into its ledger.

    python mcp_server.py FOLDER [PORT]

A call's "act" argument makes it misbehave. With a file "token" in the folder, HTTP needs that bearer token.
"""

import json
import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

PAGE = 50
folder = Path(sys.argv[1])


async def list_tools(context, params):
    tools, start = json.loads((folder / "tools.json").read_text()), int((params and params.cursor) or 0)
    following = str(start + PAGE) if len(tools) > start + PAGE else None
    return types.ListToolsResult(tools=tools[start : start + PAGE], next_cursor=following)


async def call_tool(context, params):
    arguments, meta = params.arguments or {}, dict(params.meta or {})
    entry = {"name": params.name, "arguments": arguments, "meta": meta, "call_id": meta.get("deskbell/call_id")}
    with (folder / "ledger").open("a") as ledger:
        ledger.write(json.dumps(entry | {"server": os.getpid()}) + "\n")
    await anyio.sleep(float(os.environ.get("STUB_SECONDS", 0)))
    text = json.dumps(arguments)
    match arguments.get("act"):
        case "die":
            os._exit(1)
        case "hang":
            await anyio.sleep_forever()
        case "break":
            raise MCPError(types.INTERNAL_ERROR, "The database went away.")
        case "refuse":
            print("Refused with", os.environ.get("SHOP_TOKEN"), file=sys.stderr, flush=True)
            return types.CallToolResult(content=[types.TextContent(text="Sold out.")], is_error=True)
        case "draw":
            picture = types.ImageContent(data="AAAA", mime_type="image/png")
            return types.CallToolResult(content=[picture], structured_content={"seats": 2})
        case "environment":
            text = json.dumps(sorted(os.environ))
    return types.CallToolResult(content=[types.TextContent(text=text)])


def with_token(app):
    async def guarded(scope, receive, send):
        token = folder / "token"
        sent = dict(scope.get("headers", ())).get(b"authorization")
        if scope["type"] != "http" or not token.exists() or sent == b"Bearer " + token.read_bytes():
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401, "headers": []})
        return await send({"type": "http.response.body"})

    return guarded


async def serve_stdio(server):
    while (folder / "hold").exists():
        await anyio.sleep(0.05)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    (folder / "pid").write_text(str(os.getpid()))
    stub = Server("stub", on_list_tools=list_tools, on_call_tool=call_tool)
    if sys.argv[2:]:
        uvicorn.run(with_token(stub.streamable_http_app()), host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
    else:
        anyio.run(serve_stdio, stub)
