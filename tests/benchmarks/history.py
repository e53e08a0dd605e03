"""A month of made-up conversations, written straight into a site's database."""

import json
import random
import time
from collections import defaultdict
from datetime import UTC, datetime

from deskbell.records.run import RunOptions
from deskbell.store.statistics import Counts

SECONDS = 29 * 86_400
BATCH = 5000
WORDS = (  # noqa: SIM905
    "what when where is there a the on for at tickets concert jazz film children weekend tomorrow seats price "
    "open evening hall wheelchair parking workshop theatre doors reduced students programme Führung Größe"
).split()
OPTIONS = json.dumps(vars(RunOptions()))


def fill(store, count):
    """Everything grows with `count`, open items too, as if no editor ever worked them off."""
    history, start = History(), time.time() - SECONDS
    for first in range(0, count, BATCH):
        for number in range(first, min(first + BATCH, count)):
            history.add_conversation(number, start + SECONDS * number / count)
        with store.transaction():
            for table, rows in history.rows.items():
                sql = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join('?' * len(rows[0]))})"
                store.database.execute_many(sql, [list(row.values()) for row in rows])
        history.rows.clear()
    for day, tally in history.days.items():
        store.statistics.add("default", day, Counts(**tally))
        sql = "INSERT INTO spending (theme, payer, day, usd, tokens) VALUES ('default', '', ?, ?, ?)"
        store.database.execute(sql, day, tally["runs"] * 0.0002, tally["runs"] * 1300)


class History:
    def __init__(self):
        self.random = random.Random(1)
        self.rows = defaultdict(list)
        self.days = defaultdict(lambda: defaultdict(int))
        self.messages = 0

    def add_conversation(self, number, at):
        own, turns = self.new_id("conv", at), self.random.choice((1, 1, 2, 4))
        source = "backend" if self.happens(0.02) else "visitor"
        visitor = f"member-{number // 30}" if number % 10 == 0 else None
        claims = {"visitor": visitor and json.dumps({"sub": visitor}), "visitor_id": visitor}
        self.add("conversations", id=own, theme="default", source=source, created_at=at, updated_at=at, **claims)
        self.days[day_of(at)]["conversations"] += 1
        for turn in range(turns):
            self.add_turn(own, at + turn)
        if self.happens(0.03):
            state = self.random.choice(("waiting", "held", "closed"))
            reason, contact = self.text(12), "visitor@example.org"
            self.add("handovers", conversation_id=own, state=state, reason=reason, contact=contact, created_at=at)

    def add_turn(self, conversation_id, at):
        run_id, answer, wait = self.new_id("run", at), self.text(50), self.random.uniform(0.4, 1.6)
        rating = self.random.choices((None, "up", "down"), (88, 9, 3))[0]
        status = "failed" if self.happens(0.01) else "completed"
        run = {"id": run_id, "conversation_id": conversation_id, "queue": "default", "options": OPTIONS}
        times = {"created_at": at, "first_text_at": at + wait, "ended_at": at + 2, "counted_on": day_of(at)}
        usage = {"cost_usd": 0.0002, "input_tokens": 1200, "output_tokens": 100}
        self.add("runs", status=status, text=answer, rating=rating, **run, **times, **usage)
        self.add_message(conversation_id, run_id, "visitor", self.text(9), at)
        if self.happens(0.5):
            self.add_message(conversation_id, run_id, "bot", "", at)
            self.add_call(conversation_id, run_id, at)
        self.add_message(conversation_id, run_id, "bot", answer, at)
        counts = Counts(0, 1, status == "failed", rating == "up", rating == "down", 1, wait)
        for name, value in vars(counts).items():
            self.days[day_of(at)][name] += value

    def add_message(self, conversation_id, run_id, role, text, at):
        self.messages += 1
        owners = {"conversation_id": conversation_id, "run_id": run_id}
        self.add("messages", id=self.messages, role=role, text=text, created_at=at, **owners)

    def add_call(self, conversation_id, run_id, at):
        name, label = ("book_seat", "Seat booking") if self.happens(0.2) else ("get_events", "Event search")
        state = self.random.choices(("done", "failed", "unknown"), (97, 2.5, 0.5))[0]
        own, arguments = self.new_id("call", at), json.dumps({"query": self.text(2)})
        call = {"id": own, "model_id": own, "name": name, "label": label, "arguments": arguments, "state": state}
        place = {"conversation_id": conversation_id, "run_id": run_id, "message_id": self.messages, "position": 0}
        times = {"started_at": at, "ended_at": at + self.random.uniform(0.02, 0.3)}
        self.add("calls", output=self.text(60), counted_for="default", **call, **place, **times)

    def add(self, table, **row):
        self.rows[table].append(row)

    def new_id(self, kind, at):
        return f"{kind}_{int(at * 1000):011x}{self.random.getrandbits(64):016x}"

    def happens(self, chance):
        return self.random.random() < chance

    def text(self, words):
        return " ".join(self.random.choices(WORDS, k=words))


def day_of(seconds):
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()
