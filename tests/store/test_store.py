"""What the rest of deskbell assumes of the store, on both databases. Each of `nodes` has connections of its own."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskbell.errors import DeskbellError
from deskbell.records.conversation import Conversation, Message, new_id
from deskbell.records.files import File
from deskbell.records.run import Charge, RunOptions
from deskbell.records.saved_test import Script
from deskbell.store import Store
from deskbell.store.migrations import FORMAT_VERSION, statements_in
from deskbell.store.spending import SpendingAccount
from tests.support.waiting import wait_for

pytestmark = pytest.mark.both_databases
NODES = 4


def at_once(action, items):
    start = threading.Barrier(len(items))

    def act(item):
        start.wait()
        return action(item)

    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(act, items))


@pytest.fixture
def nodes(tmp_path, database_url):
    stores = at_once(lambda _: Store.open(tmp_path, database_url or None), range(NODES))
    yield stores
    for store in stores:
        store.database.close()


@pytest.fixture
def store(nodes):
    return nodes[0]


def new_conversation(store):
    store.conversations.create(conversation := Conversation(new_id("conv"), "default", "visitor", None))
    return conversation.id


def new_run(store):
    return store.runs.create(new_id("run"), new_conversation(store), "default", RunOptions(), None, None)


def test_nodes_that_start_together_migrate_once_and_a_newer_format_is_refused(store):
    versions = [row["version"] for row in store.database.query("SELECT version FROM migrations ORDER BY version")]
    assert versions == list(range(1, FORMAT_VERSION + 1))
    store.database.execute("INSERT INTO migrations VALUES (?)", FORMAT_VERSION + 1)
    with pytest.raises(DeskbellError, match="Upgrade deskbell"):
        Store(store.database)


def test_a_run_or_an_outbox_task_is_claimed_once(nodes, store):
    runs = [new_run(store).id for _ in range(20)]
    tasks = [store.outbox.add("mail_handover", {}) for _ in range(20)]
    claimed = at_once(lambda node: [run_id for run_id in runs if node.runs.claim(run_id, 60)], nodes)
    assert sorted(run_id for own in claimed for run_id in own) == sorted(runs)
    claimed = at_once(lambda node: [task.id for _ in range(4) for task in node.outbox.claim("", 5, 60)], nodes)
    left = [task.id for task in store.outbox.claim("", 20, 60)]
    assert sorted(left + [task for own in claimed for task in own]) == tasks


def test_limits_and_sums_lose_no_update(nodes, store):
    account = SpendingAccount("default", "", "2030-01-01")

    def spend(node):
        with node.transaction():
            if has_room := node.spending.add([account], Charge(), Charge())[account].tokens < 15:
                node.spending.add([account], Charge(0.5, 1), Charge())
        return has_room

    assert sum(at_once(lambda node: sum(spend(node) for _ in range(10)), nodes)) == 15
    assert store.spending.by_day("default", account.day)[account.day].usd == 7.5
    assert sum(at_once(lambda node: sum(not node.rates.hit("key", 15, 86_400) for _ in range(10)), nodes)) == 15
    assert len(set(at_once(lambda node: node.values.set_default("secret", new_id("any")), nodes))) == 1


def test_saving_the_same_thing_at_once_makes_one(nodes, store):
    for number in range(5):
        conversation_id, script = new_conversation(store), Script("", ["Hours?"], {}, [], [])
        at_once(lambda node, n=number: node.knowledge.save_correction("default", f"Hours {n}?", "Ten."), nodes)
        at_once(lambda node, c=conversation_id, s=script: node.saved_tests.add(new_id("case"), c, s), nodes)
        assert sum(at_once(lambda node, c=conversation_id: node.handovers.request(c, "Help", ""), nodes)) == 1
    assert len(store.knowledge.corrections("default")) == len(store.saved_tests.of_theme("default")) == 5


def test_a_reader_misses_no_event_of_several_writers_and_a_past_epoch_writes_none(nodes, store):
    run, seen = new_run(store), []

    def write(node):
        for _ in range(25):
            node.events.add_texts({(run.id, run.epoch): "x", (run.id, run.epoch - 1): "stale"})

    def has_read_all():
        seen.extend(store.events.after({run.id: seen[-1].id if seen else 0})[run.id])
        return len(seen) >= 25 * NODES

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(at_once, write, nodes)
        wait_for(has_read_all)
        writing.result()
    assert store.events.text_shown(run.id) == "x" * 25 * NODES


def test_erasure_waits_for_whoever_holds_a_run(nodes, store):
    run = new_run(store)
    with ThreadPoolExecutor() as threads:
        with store.transaction():
            store.runs.lock(run.id)
            erasing = threads.submit(nodes[1].conversations.delete, run.conversation_id)
            with pytest.raises(TimeoutError):
                erasing.result(0.3)
            store.handovers.request(run.conversation_id, "Help", "")
        erasing.result()
    assert store.runs.get(run.id) is store.handovers.get(run.conversation_id) is None


def test_forgetting_rates_and_counting_them_do_not_deadlock(nodes, store):
    for key in "ab":
        store.rates.hit(key, 10**9, 1)
    with ThreadPoolExecutor() as threads:
        with store.transaction():
            store.rates.hit("b", 1, 60)
            forgetting = threads.submit(nodes[1].rates.forget_cleared)
            with contextlib.suppress(TimeoutError):
                forgetting.result(0.3)
            store.rates.hit("a", 1, 60)
        forgetting.result()
    assert all(store.rates.hit(key, 1, 60) for key in "ab")


def test_a_failed_transaction_writes_and_notifies_nothing(nodes, store):
    with contextlib.closing(nodes[1].database.listen("channel")) as listener:
        with contextlib.suppress(ZeroDivisionError), store.transaction():
            store.values.set("key", "lost")
            store.database.notify("channel", ["lost"])
            raise ZeroDivisionError
        words, heard = [new_id("run") for _ in range(1000)], set()
        store.database.notify("channel", words)
        wait_for(lambda: heard.update(listener.wait(1)) or heard >= set(words))
    assert "lost" not in heard
    assert store.values.get("key") is None


def test_values_come_back_as_they_went_in(store):
    conversation_id, file = new_conversation(store), File("a.png", "image/png", bytes(range(256)))
    store.conversations.add_message(conversation_id, Message("visitor", "100%s ? ' \\ 語😀 \0 \ud83d", file=file))
    (message,) = store.conversations.messages(conversation_id, file_data=True)
    assert (message.text, message.file) == ("100%s ? ' \\ 語😀 \ufffd \ufffd", file)
    assert type(message.file.data) is bytes
    assert message.created_at == pytest.approx(store.database.now(), abs=60)


def test_ids_page_in_pythons_order_and_no_ids_find_nothing(store):
    ids = sorted((new_conversation(store) for _ in range(30)), reverse=True)
    assert store.archive.newest("", "", 10) + store.archive.newest("", ids[9], 30) == ids
    assert (store.archive.headings([]), store.archive.lines([]), store.runs.epochs([])) == ([], {}, {})


def test_quoted_text_and_comments_are_not_translated(store):
    text = "Why? 100% clock() FOR UPDATE; it's -- so"
    quoted = text.replace("'", "''")
    script = f"CREATE TABLE odd (text TEXT); -- isn't it; odd?\nINSERT INTO odd VALUES ('{quoted}'); -- the end"
    for statement in statements_in(script):
        store.database.execute(statement)
    assert store.database.value(f"SELECT text FROM odd WHERE text = '{quoted}' AND text = ?", text) == text


def test_a_migration_is_split_around_a_trigger_and_loses_no_statement():
    trigger = "CREATE TRIGGER t AFTER DELETE ON a BEGIN DELETE FROM b; DELETE FROM c; END;"
    assert list(statements_in(f"{trigger}DROP TABLE d;")) == [trigger, "DROP TABLE d;"]
    with pytest.raises(ValueError, match="semicolon"):
        list(statements_in("DROP TABLE d; DROP TABLE e"))


def test_both_databases_name_a_moments_day_alike(store):
    assert (
        store.database.value("SELECT utc_day(created_at) FROM (SELECT 172799.0 AS created_at) AS run") == "1970-01-02"
    )
