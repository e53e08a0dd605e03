"""For stock Huey: `huey_consumer deskbell.consumer.huey` serves the queue that QUEUE_NAME names."""

import atexit
import multiprocessing
import threading
from typing import Any

from huey import Huey

from deskbell.consumer.consumer import Consumer
from deskbell.logs import configure_server_logging
from deskbell.site import Site


def create_huey(site: Site) -> Huey:
    queue = site.queues[site.settings.queue_name]
    site.store.database.close()  # Huey may fork, and a connection must not cross that
    consumers: list[Consumer] = []
    lock = threading.Lock()
    stop_flags: list[threading.Event] = []

    def create_consumer(**options: Any) -> Any:
        stock = Huey.create_consumer(queue.huey, **options)
        stop_flags.append(stock.stop_flag)
        return stock

    def start() -> None:
        with lock:  # each of Huey's workers calls this; they share one consumer
            if not consumers:
                configure_server_logging(site.settings.log_format)  # by now Huey has set its own up
                consumers.append(Consumer(site))
                consumers[0].warm_up()
                consumers[0].serve(queue.name, own_worker=False)
                consumers[0].start_upkeep()

    def stop() -> None:
        for consumer in consumers:
            consumer.stop()

    def worker_ended() -> None:
        """Stop the consumer, unless Huey is only recycling a worker inside a process that goes on."""
        if multiprocessing.parent_process() or any(flag.is_set() for flag in stop_flags):
            stop()

    queue.huey.create_consumer = create_consumer
    queue.huey.on_startup()(start)
    queue.huey.on_shutdown()(worker_ended)
    atexit.register(stop)  # on SIGTERM, Huey exits without its shutdown hooks
    return queue.huey
