"""Requests take turns on one thread, in the order in which they came."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from starlette.requests import Request

from .errors import ApiError

Event = dict[str, Any]


class Turns:
    def __init__(self, most_waiting: int) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._places = threading.BoundedSemaphore(most_waiting + 1)
        self._watchers: set[asyncio.Task[None]] = set()
        """The event loop holds its tasks only weakly."""

    async def run(self, work: Iterator[Event | None], request: Request) -> AsyncGenerator[Event]:
        """The events of `work`, which ends at its next yield if the client leaves.

        The work never waits for the client, so one that reads slowly holds nobody up.
        """
        if not self._places.acquire(blocking=False):
            raise ApiError(429, "too many requests are waiting; try again", "rate_limit_exceeded")
        loop = asyncio.get_running_loop()
        events = asyncio.Queue[Event | None]()
        has_left = threading.Event()

        def send(event: Event | None) -> None:
            with suppress(RuntimeError):  # The server has shut down.
                loop.call_soon_threadsafe(events.put_nowait, event)

        def drive() -> None:
            for event in work:
                if has_left.is_set():
                    return
                if event is not None:
                    send(event)

        def finish(_job: object) -> None:
            self._places.release()
            send(None)

        async def watch() -> None:
            try:
                while (await request.receive())["type"] != "http.disconnect":
                    pass
            finally:
                has_left.set()
                job.cancel()

        job = self._thread.submit(drive)
        job.add_done_callback(finish)
        self._watchers.add(watcher := asyncio.create_task(watch()))
        watcher.add_done_callback(self._watchers.discard)
        while (event := await events.get()) is not None:
            yield event
        if has_left.is_set():
            raise ApiError(499, "the client has left")
        job.result()
