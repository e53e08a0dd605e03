"""Reading the JSON body of an API request."""

import base64
import json
from typing import TypeVar

from flask import request

from deskbell.errors import Refused
from deskbell.records import Json
from deskbell.records.conversation import Message
from deskbell.records.files import checked_file

T = TypeVar("T")
BODY_BYTES = 64 * 1024
MESSAGE_CHARACTERS = 4000
UPLOAD_BYTES = 5 << 20
TYPE_NAMES = {str: "a string", bool: "true or false", dict: "an object"}


def read_body(limit: int = BODY_BYTES) -> Json:
    # One byte more, because Flask cuts a chunked body at the limit without a word.
    request.max_content_length = limit + 1
    raw = request.get_data()
    if len(raw) > limit:
        raise Refused("too_long", f"The request is larger than {limit} bytes.")
    try:
        body = json.loads(raw or b"{}")
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Refused("bad_request", "The body must be a JSON object.")
    return body


def optional(body: Json, key: str, kind: type[T], longest: int | None = None) -> T | None:
    value = body.get(key)
    if value is not None and not isinstance(value, kind):
        raise Refused("bad_request", f'"{key}" must be {TYPE_NAMES[kind]}.')
    if longest and isinstance(value, str) and len(value) > longest:
        raise Refused("too_long", f'"{key}" is longer than {longest} characters.')
    return value


def required(body: Json, key: str, kind: type[T], longest: int | None = None) -> T:
    value = optional(body, key, kind, longest)
    if value is None or (isinstance(value, str) and not value.strip()):
        raise Refused("bad_request", f'"{key}" is missing or empty.')
    return value


def read_message(takes_files: bool) -> tuple[Message, Json]:
    body = read_body(BODY_BYTES + UPLOAD_BYTES * 4 // 3 * takes_files)
    text, file = required(body, "text", str, MESSAGE_CHARACTERS), optional(body, "file", dict)
    if file is None:
        return Message("visitor", text), body
    if not takes_files:
        raise Refused("bad_file", "This chat takes no files.")
    try:
        data = base64.b64decode(optional(file, "data", str) or "", validate=True)
    except ValueError:
        raise Refused("bad_request", 'The "data" of a file must be base64.') from None
    return Message("visitor", text, file=checked_file(required(file, "name", str, 1000), data, UPLOAD_BYTES)), body
