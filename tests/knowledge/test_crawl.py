import gzip
import time
from contextlib import closing

import pytest

from deskbell.errors import DeskbellError
from deskbell.knowledge import crawl, fetch
from deskbell.knowledge.documents import Document, Unchanged
from tests.support.documents import pdf
from tests.support.website import PYTHON_DOCS, PYTHON_DOCS_NAVIGATION, Website, sitemap


@pytest.fixture
def web():
    with Website() as website:
        yield website


@pytest.fixture
def visit(web):
    """One pass, as the index makes it. Gives the findings by path."""
    stamps = {}

    def visit():
        findings = [crawler.read(source, stamps.get(source)) for source in crawler.list()]
        stamps.update({each.source: each.stamp for each in findings if hasattr(each, "stamp")})
        return {finding.source.removeprefix(web.url): finding for finding in findings}

    with closing(crawl.Crawl({"sitemaps": [f"{web.url}/sitemap.xml"]})) as crawler:
        yield visit


def text(document):
    return "\n".join(section.text for section in document.sections)


def statuses(web, path):
    return [status for asked, status in web.requests if asked == path]


def test_indexes_gzip_and_lists_lead_to_pages_and_files(web, visit):
    page = web.put("/a?x=1&y=2", gzip.compress(b"<h1>Hours</h1>Open at 9"), content_encoding="gzip")
    file = web.put("/Men%C3%BC.pdf", pdf("Soup"), content_type="application/octet-stream")
    pictured = sitemap({page + "#top": None}).replace(
        "</url>", "<i:image xmlns:i='i'><i:loc>/p</i:loc></i:image></url>"
    )
    children = [web.put("/1.xml.gz", gzip.compress(f"\ufeff\n{pictured}".encode())), web.put("/2.txt", f"{file}\r\n")]
    web.put("/sitemap.xml", sitemap(dict.fromkeys([*children, f"{web.url}/sitemap.xml"]), is_index=True))
    found = [(each.url, each.title, text(each)) for each in visit().values()]
    assert found == [(page, "Hours", "Open at 9"), (file, "Menü", "Soup")]


def test_robots_and_noindex_are_obeyed(web, visit):
    web.put("/robots.txt", "\ufeffUser-agent: deskbell\nDisallow: /*secret")
    web.put("/detour", status=302, location="/a/secret")
    web.put("/meta", "<META NAME=Robots CONTENT='follow, NOINDEX'>Text")
    web.put("/header", "Text", x_robots_tag="max-snippet: 5, none")
    web.put("/open", "<meta name=robots content='max-image-preview: none'>Text", x_robots_tag="otherbot: noindex")
    web.list("/a/secret", "/detour", "/meta", "/header", "/open")
    found = visit()
    assert text(found.pop("/open")) == "Text"
    causes = ["robots.txt", "robots.txt", "noindex", "noindex"]
    assert all(
        cause in each.problem and not each.is_temporary for cause, each in zip(causes, found.values(), strict=True)
    )
    assert not statuses(web, "/a/secret")


def test_nothing_leads_off_the_sitemaps_host(web, visit):
    with Website() as other:
        elsewhere = other.put("/a", "Text")
        away, moved = web.put("/away", status=301, location=elsewhere), web.put("/old", status=301, location="new")
        web.put("/new", "Text")
        pages = web.put("/pages.xml", sitemap(dict.fromkeys([elsewhere, away, moved, "file:///a", "http://[x"])))
        web.put("/sitemap.xml", sitemap(dict.fromkeys([pages, other.list("/a")]), is_index=True))
        found = visit()
    assert found.pop("/old").url == f"{web.url}/new"
    assert [each.is_temporary for each in found.values()] == [False] * 5
    assert not other.requests


def test_an_unchanged_page_costs_as_little_as_its_server_allows(web, visit):
    pages = [web.put("/dated", "Text"), web.put("/tagged", "Text", etag='"1"'), web.put("/plain", "Text")]
    web.put("/sitemap.xml", sitemap(dict(zip(pages, ["2020-01-01", None, None], strict=True))))
    visit()
    assert [type(each) for each in visit().values()] == [Unchanged] * 3
    assert [statuses(web, path) for path in ("/dated", "/tagged", "/plain")] == [[200, 200], [200, 304], [200, 200]]
    pages = [web.put("/dated", "New"), web.put("/tagged", "New", etag='"2"'), web.put("/plain", "New")]
    web.put("/sitemap.xml", sitemap(dict(zip(pages, ["2020-01-02", None, None], strict=True))))
    assert [text(each) for each in visit().values()] == ["New"] * 3


@pytest.mark.parametrize("is_firewall", [False, True])
def test_a_403_drops_a_page_unless_the_crawler_is_shut_out(web, is_firewall):
    page = web.put("/a", status=403)
    with closing(crawl.Crawl({"sitemaps": [web.list("/a")]})) as crawler:
        crawler.list()
        if is_firewall:
            web.put("/sitemap.xml", status=403)
        assert crawler.read(page, None).is_temporary == is_firewall


def test_a_lastmod_cannot_hide_an_edit(web, visit):
    web.list("/a", lastmod="2020-01-01T10:00:00Z")
    for wording in ("Old", "New"):
        web.put("/a", wording)
        assert text(visit()["/a"]) == wording


def test_a_new_rule_removes_even_an_unchanged_page(web, visit):
    web.put("/a", "Text")
    web.list("/a", lastmod="2020-01-01")
    visit()
    web.put("/robots.txt", "User-agent: *\nDisallow: /")
    assert not visit()["/a"].is_temporary


def trickle():
    for _ in range(200):
        yield b"a"
        time.sleep(0.05)


def test_a_bad_page_costs_only_itself(web, visit, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_SECONDS", 2)
    monkeypatch.setattr(fetch, "MAX_MB", 1)
    cases = {
        web.put("/gone", status=410): ("410", False),
        web.put("/down", status=500): ("500", True),
        web.put("/loop", status=302, location="/loop"): ("redirects more", True),
        web.put("/astray", status=302, location="http://127.0.0.1:port"): ("invalid address", False),
        web.put("/cut", "Half", content_length="99"): ("could not be fetched", True),
        web.put("/slow", trickle): ("over 2 seconds", True),
        web.put("/large", b"a" * 1_000_001): ("larger than", False),
        web.put("/packed", gzip.compress(bytes(2_000_000)), content_encoding="gzip"): ("larger than", False),
        web.put("/film", "x", content_type="video/mp4"): ("video/mp4", False),
        web.put("/app", "<div id=app></div><script>draw()</script>"): ("scripts", False),
        web.put("/twin", status=301, location="/good"): ("listed too", False),
    }
    web.put("/sitemap.xml", sitemap(dict.fromkeys([*cases, web.put("/good", "Text")])))
    *failures, good = visit().values()
    for failure, (cause, is_temporary) in zip(failures, cases.values(), strict=True):
        assert cause in failure.problem and failure.is_temporary == is_temporary, failure
    assert isinstance(good, Document)


def test_a_struggling_server_is_left_alone(web, visit):
    web.put("/sitemap.xml", sitemap({web.put(f"/{number}", status=503): None for number in range(20)}))
    assert [each.is_temporary for each in visit().values()] == [True] * 20
    assert sum(status == 503 for _, status in web.requests) == 5


@pytest.mark.parametrize(
    ("is_local", "robots", "retry_after", "pause"),
    [(True, "", "", 0), (False, "", "", 0.25), (True, "Crawl-delay: 7", "", 7), (True, "", "30", 30)],
)
def test_requests_keep_their_distance(web, visit, monkeypatch, is_local, robots, retry_after, pause):
    pauses = []
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(fetch, "time", type("Clock", (), {"monotonic": lambda: 100, "sleep": pauses.append}))
    if not is_local:
        monkeypatch.setattr(fetch, "is_loopback", lambda _: False)
    web.put("/robots.txt", f"User-agent: *\n{robots}")
    web.put("/a", status=429, retry_after=retry_after)
    web.list("/a", "/b")
    visit()
    assert pauses[-1] == pause


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/robots.txt", "", 503, "robots.txt .* 503"),
        ("/child.xml", "", 404, "child.xml .* 404"),
        ("/child.xml", "<!DOCTYPE html><html><p>Sign in", 200, "not a sitemap"),
        ("/child.xml", "<urlset><url><loc>/a</loc></url>", 200, "well-formed"),
        ("/child.xml", "", 200, "well-formed"),
        ("/child.xml", '<!DOCTYPE urlset [<!ENTITY a "b">]><urlset>&a;</urlset>', 200, "DOCTYPE"),
        ("/child.xml", "<urlset>" + "<a>" * 99, 200, "nested"),
        ("/child.xml", gzip.compress(b"<urlset/>", mtime=0)[:-9], 200, "compression"),
        ("/child.xml", sitemap(dict.fromkeys(["/a", "/b", "/c"])), 200, "limit of 2 pages"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_list_that_may_not_be_whole_is_refused(web, visit, monkeypatch, path, body, status, cause):
    monkeypatch.setattr(crawl, "MAX_PAGES", 2)
    web.put("/sitemap.xml", sitemap({f"{web.url}/child.xml": None}, is_index=True))
    web.put(path, body, status)
    with pytest.raises(DeskbellError, match=cause):
        visit()


def test_an_address_without_a_scheme_names_the_fix():
    with pytest.raises(DeskbellError, match="starting with https://"):
        crawl.Crawl({"sitemaps": ["sitemap.xml"]}).list()


@pytest.mark.skipif(not PYTHON_DOCS.is_dir(), reason="Debian's python3-doc is not installed")
def test_a_real_site_is_read_without_its_navigation(web, visit):
    facts = {
        "/library/getpass.html": "Prompt the user for a password without echoing.",
        "/library/json.html": "JSON: object | Python: dict",
        "/library/index.html": "Python’s standard library is very extensive",
        "/faq/general.html": "Monty Python’s Flying Circus",
        "/tutorial/controlflow.html": "for w in words:\n...     print(w, len(w))",
    }
    web.directory = PYTHON_DOCS
    web.list(*facts)
    found = visit()
    for path, fact in facts.items():
        assert fact in text(found[path])
        assert not [words for words in (*PYTHON_DOCS_NAVIGATION, "¶") if words in str(found[path].sections)]
    assert found["/library/getpass.html"].title == "getpass — Portable password input"
    assert "Text Processing Services" not in text(found["/library/index.html"])  # its table of contents
    visit()
    assert [statuses(web, path) for path in facts] == [[200, 304]] * len(facts)
