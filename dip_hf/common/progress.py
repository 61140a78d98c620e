"""How far a long run is: on the terminal, or wherever an interface wants it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar

from tqdm.auto import tqdm

from dip_hf.common.errors import printable

Watcher = Callable[[str, int, int | None], None]
"""Gets the stage, how many of its steps are done, and how many it has."""

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def stage(name: str) -> None:
    if watch := watcher.get():
        watch(name, 0, None)


def say(text: str) -> None:
    """What a user should know before the run goes on."""
    print(printable(text), file=sys.stderr, flush=True)
    stage(text)


class Bar(tqdm):
    def __init__(self, name: str, total: int | None = None, unit: str = "it") -> None:
        super().__init__(None, name, total, unit=unit, delay=2, leave=False)
        self.stage, self.watch = name, watcher.get()

    def update(self, n: float | None = 1) -> None:
        super().update(n)
        if self.watch:
            self.watch(self.stage, self.n, self.total)


def counted[Item](
    items: Iterable[Item], name: str, total: int | None = None, unit: str = "it"
) -> Iterator[Item]:
    with Bar(name, len(items) if isinstance(items, Sized) else total, unit) as bar:
        for item in items:
            yield item
            bar.update()
