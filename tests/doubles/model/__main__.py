"""Serve one evenly paced answer on Responses and Chat Completions, for benchmarks. Any key is accepted."""

import argparse
import asyncio
import contextlib
import gc
import resource

from . import http
from .paced import PacedModel


async def serve(port, **script):
    server = await http.listen(PacedModel(**script).handle, port, set())
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.doubles.model", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="any free one by default; the URL is printed")
    parser.add_argument("--first-ms", type=int, default=300, help="time to the first token")
    parser.add_argument("--tokens", type=int, default=100, help="how many more follow the first")
    parser.add_argument("--gap-ms", type=int, default=20, help="time between tokens")
    parser.add_argument("--tool", help="call this tool before answering, when a request offers it")
    parser.add_argument("--arguments", default="{}", help="the arguments of that call, as JSON")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_240), most))
    gc.set_threshold(100_000)  # frequent collections would show as jitter
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(**vars(options)))


if __name__ == "__main__":
    main()
