"""Overlap work that releases Python's lock, as Arrow, Pillow and file copies do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from dip_hf.common.hardware import cores

MOST_THREADS = 4


def ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The next item is made while the caller works on this one. No item is None."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield item


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """As `map`, with only a few results held at a time."""
    count, running = min(cores(), MOST_THREADS), deque[Future[Result]]()
    with ThreadPoolExecutor(count) as threads:
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
