"""The change from one list of nodes to the next.

A patch is {keep, last?, add?}: keep that many nodes, change the last one kept, then add nodes. `last` is
text to append to a string, or a patch for an element's children. The empty patch changes nothing.
"""

from deskbell.records import Json
from deskbell.web.markdown.nodes import Node

Patch = Json


def difference(old: list[Node], new: list[Node]) -> Patch:
    keep = 0
    shared = min(len(old), len(new))
    while keep < shared and old[keep] == new[keep]:
        keep += 1
    patch: Patch = {"keep": keep}
    if keep < shared and (last := _growth(old[keep], new[keep])):
        patch = {"keep": keep + 1, "last": last}
    if added := new[patch["keep"] :]:
        patch["add"] = added
    return patch


def _growth(old: Node, new: Node) -> str | Patch | None:
    """Describe how a node has grown at its end, or return None if it has changed in another way."""
    if isinstance(old, str) and isinstance(new, str):
        return new[len(old) :] if new.startswith(old) else None
    if isinstance(old, dict) and isinstance(new, dict) and old | {"children": 0} == new | {"children": 0}:
        return difference(old["children"], new["children"])
    return None


def append_text(nodes: list[Node], text: str) -> tuple[list[Node], Patch]:
    """Append `text` to the nodes' final string. Return the new nodes, and the patch that makes this change."""
    last = nodes[-1]
    if isinstance(last, str):
        return [*nodes[:-1], last + text], {"keep": len(nodes), "last": text}
    children, patch = append_text(last["children"], text)
    return [*nodes[:-1], last | {"children": children}], {"keep": len(nodes), "last": patch}
