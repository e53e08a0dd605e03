"""What `deskbell serve` adds to gunicorn's settings."""

import gc


def post_worker_init(worker: object) -> None:
    from deskbell.web.markdown import render

    render("Builds the parser, so that no visitor waits for it: https://example.org")
    settle_garbage_collector()


def settle_garbage_collector() -> None:
    """Exempt what was loaded at the start from collection, since each pass over it would pause every chat."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
