"""The plain values that every layer passes around."""

from typing import Any

Json = dict[str, Any]
