"""What a site tells crawlers, outside its robots.txt."""

import re

AGENT = "deskbell"
_WITH_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def says_noindex(directives: str) -> bool:
    """For a robots meta tag or an X-Robots-Tag header, where "otherbot: noindex" is not meant for us."""
    is_for_us = True
    for directive in directives.lower().split(","):
        name, colon, rest = (part.strip() for part in directive.partition(":"))
        if colon and name not in _WITH_VALUE and re.fullmatch(r"[\w*-]+", name):
            is_for_us, name = name in (AGENT, "*"), rest
        if is_for_us and {"noindex", "none"} & set(name.split()):
            return True
    return False
