import pytest

from tests.support.site import tool
from tests.support.waiting import wait_for

FUNCTIONS = """
    import json, time

    def book(arguments, context):
        with open(context.data_dir / "ledger", "a") as ledger:
            print(json.dumps(arguments), file=ledger)
        while arguments.get("wait") and not (context.data_dir / "go").exists():
            time.sleep(0.02)
        return "Booked."

    def work(arguments, context):
        return book(arguments, context)
"""
SEATS = {"seats": {"type": "integer", "title": "Number of seats"}, "wait": {"type": "boolean"}}


class Desk:
    """A site whose `book` needs confirmation and whose `work` does not. Both write to one ledger."""

    def __init__(self, site):
        self.site = site
        tools = [tool("book", SEATS, label="Booking", confirm=True), tool("work", SEATS)]
        site.theme(tools=tools).functions(FUNCTIONS)

    def visitor(self, **settings):
        self.site.set(**settings)
        return self.site.start().visitor()

    @property
    def ledger(self):
        path = self.site.directory / "var/data/ledger"
        return path.read_text().splitlines() if path.exists() else []

    def wait_for_entries(self, count):
        wait_for(lambda: len(self.ledger) == count)

    def release(self):
        self.site.write("var/data/go", "")


@pytest.fixture
def desk(site):
    desk = Desk(site)
    yield desk
    desk.release()
