"""A visitor who, like the widget, tries again until served, and remembers all that it saw."""

import contextlib
import itertools
import time
from collections import Counter
from dataclasses import dataclass, field

import httpx2

from tests.support.visitor import read_events

PLANS = ("approve", "decline", "approve", "stop at text", "approve", "stop at confirm", "approve", "approve and stop")
PATIENCE_SECONDS = 90


class NotServed(Exception):
    pass


@dataclass
class Exchange:
    """An accepted message."""

    text: str
    run_id: str
    seen: list = field(default_factory=list)  # live, over any number of connections
    replayed: list = field(default_factory=list)  # from the start, once the faults are over
    stopped: bool = False


class Guest:
    def __init__(self, http, urls, name, plan):
        self.name, self.plan = name, plan
        self.exchanges, self.approved, self.troubles = [], {}, []
        self.setbacks = Counter()
        self._http, self._urls, self._headers = http, itertools.cycle(urls), {}

    def visit(self):
        try:
            self.enter()
            self.ask(f"Book {self.name}", self.plan)
            self.follow(self.send("Thanks"))
        except NotServed as trouble:
            self.troubles.append(str(trouble))

    def enter(self):
        opened = self._post("/themes/default/conversations")
        self._id, self._headers = opened["id"], {"Authorization": f"Bearer {opened['token']}"}

    def send(self, text):
        accepted = self._post(f"/conversations/{self._id}/messages", text=text, client_id=f"m{len(self.exchanges)}")
        self.exchanges.append(Exchange(text, accepted["run_id"]))
        return self.exchanges[-1]

    def ask(self, text, plan):
        """Send and read in one request, and come back for whatever a fault cuts off."""
        body = {"text": text, "client_id": f"m{len(self.exchanges)}"}

        def post(url):
            path = f"{url}/conversations/{self._id}/ask"
            with self._http.stream("POST", path, json=body, headers=self._headers) as response:
                self.exchanges.append(exchange := Exchange(text, response.raise_for_status().headers["Deskbell-Run"]))
                deadline = time.monotonic() + PATIENCE_SECONDS
                lines = itertools.takewhile(lambda line: time.monotonic() < deadline, response.iter_lines())
                with contextlib.suppress(httpx2.TransportError):
                    for event in read_events(lines):
                        exchange.seen.append(event)
                        self._react(exchange, event, plan)
            return exchange

        exchange = self._insist("an acknowledgement", post)
        if not any(event.kind == "done" for event in exchange.seen):
            self.setbacks["broken streams"] += 1
            self.follow(exchange, plan)

    def follow(self, exchange, plan="decline", until="done"):
        deadline = time.monotonic() + PATIENCE_SECONDS

        def read(url):
            for event in self._events(url, exchange, exchange.seen, lambda line: time.monotonic() < deadline):
                exchange.seen.append(event)
                self._react(exchange, event, plan)
                if event.kind == until:
                    return event
            self.setbacks["broken streams"] += 1
            return None

        return self._insist(f"{until} of {exchange.run_id}", read, "broken streams")

    def replay(self):
        for exchange in self.exchanges:
            try:
                exchange.replayed = self._insist("a replay", lambda url, e=exchange: self._read_all(url, e))
            except NotServed as trouble:
                self.troubles.append(str(trouble))

    def _read_all(self, url, exchange):
        """Past any `done`, to the stream's end or its first quiet spell."""
        beats = itertools.count()
        return list(self._events(url, exchange, [], lambda line: line != ":" or next(beats) == 0))

    def _react(self, exchange, event, plan):
        if event.kind == "confirm" and plan.startswith(("approve", "decline")):
            call_id, approve = event.data["call_id"], plan != "decline"
            if approve:
                self.approved[call_id] = event.data["arguments"]
            self._post(f"/calls/{call_id}/decision", approve=approve)
        has_started = event.kind == "tool" and event.data["state"] == "started"
        if not exchange.stopped and (plan == f"stop at {event.kind}" or (plan == "approve and stop" and has_started)):
            exchange.stopped = True
            self._post(f"/runs/{exchange.run_id}/cancel")

    def _events(self, url, exchange, seen, goes_on):
        headers = self._headers | ({"Last-Event-ID": str(seen[-1].id)} if seen else {})
        with self._http.stream("GET", f"{url}/runs/{exchange.run_id}/events", headers=headers) as response:
            yield from read_events(itertools.takewhile(goes_on, response.raise_for_status().iter_lines()))

    def _post(self, path, **body):
        def post(url):
            return self._http.post(url + path, json=body, headers=self._headers).raise_for_status()

        return self._insist(path, post).json()

    def _insist(self, what, attempt, setback="repeated requests"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                if result := attempt(f"{next(self._urls)}/api/v1"):
                    return result
            except httpx2.TransportError:
                self.setbacks[setback] += 1
            except httpx2.HTTPStatusError as error:
                if error.response.status_code != 503:
                    raise NotServed(f"got {error.response.status_code} for {what}") from None
                self.setbacks["503s"] += 1
            time.sleep(0.1)
        raise NotServed(f"waited in vain for {what}")


def client():
    """It gives up on a frozen web process after a few missed heartbeats."""
    return httpx2.Client(timeout=3, trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))
