"""deskbell's own log, on standard error. It holds ids and causes, never keys, tokens or messages."""

import logging


def configure_logging(level: int = logging.INFO) -> None:
    logger = logging.getLogger("deskbell")
    if not logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(handler)
        logger.propagate = False
    logger.setLevel(level)
