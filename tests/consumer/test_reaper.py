from deskbell.consumer.reaper import reap


def test_a_lost_entry_is_replaced_soon_however_old_its_run_but_a_long_queue_is_not_flooded(site):
    site.theme().start(consumer=False).visitor().send("Hi")
    database, huey = site.inside.store.database, site.inside.queues["default"].huey

    def patience_after_reaping():
        database.execute("UPDATE runs SET created_at = clock() - 200, due_at = 0")
        reap(site.inside, ["default"])
        return database.value("SELECT due_at - clock() FROM runs")

    assert patience_after_reaping() > 100
    huey.flush()
    assert patience_after_reaping() <= 3
    assert huey.pending_count() == 1
