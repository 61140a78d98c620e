"""All of a key that is settled before its draw. Saved keys depend on these exact fields."""

import hashlib
import json
from typing import Annotated, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from dip_hf.common.names import Mode, TaskName
from dip_hf.common.types import Record
from dip_hf.keys.pool import LARGEST_GROUP, Pool
from dip_hf.kinds import KINDS
from dip_hf.kinds.base import Carrier, Content, Kind
from dip_hf.kinds.schema import Roles
from dip_hf.stats import MEMBERSHIP, STATISTICS, keyed
from dip_hf.stats.base import Design, Statistic
from dip_hf.tasks import TASKS
from dip_hf.tasks.base import NO_GROUP, Outcomes, Task

MAX_MARKS = 100
MAX_TARGETS = 8
MAX_PARTS = 10
MAX_ALPHA = 0.05
DEFAULT_QUERIES, MAX_QUERIES = 100, 400
CONTROL = -1
"""In place of the mark and the probe of a query without a trigger."""
MAX_OUTCOMES = 65_536
Share = Annotated[float, Field(gt=0, le=1)]


class Settings(Record):
    task: TaskName
    mode: Mode
    layout: str
    """The name of a kind of row."""
    input_columns: tuple[str, ...]
    label_column: str | None
    trigger: str
    """Empty in silent mode."""
    proportions: Annotated[tuple[Share, ...], Field(min_length=1, max_length=MAX_TARGETS)]
    """In silent mode, an equal share for each row of a group that is drawn."""
    mu: Share
    rate: Share
    alpha: Share
    scorer: int
    """The number of a statistic."""
    # Format 1 lacks these. A default is what that format meant, and is neither saved nor hashed.
    clean_label: bool = False
    second_word: bool = False
    relabel: bool = False
    own_words: bool = False
    reasons: bool = False
    """Whether most replies come after reasoning."""
    awaits_nonce: bool = False
    id_column: str = ""
    queries: Annotated[int, Field(ge=0, le=MAX_QUERIES)] = 0
    """The usual number, if it is not the default."""
    prompt_template: str = ""
    parts: Annotated[int, Field(ge=1, le=MAX_PARTS)] = 1
    part: Annotated[int, Field(ge=0, lt=MAX_PARTS)] = 0

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if self.layout not in KINDS or self.scorer not in STATISTICS:
            raise ValueError("name a kind of row or a statistic that this version does not have")
        return self

    @property
    def roles(self) -> Roles:
        return Roles(self.task, self.input_columns, self.label_column)


class Query(Record):
    """A probe with one mark's trigger already on it, so that verifying runs no trigger code."""

    mark: int
    probe: int
    group: int
    """The probe's own class or interval, or -1."""
    content: Content


class Blueprint(Record):
    """All that is settled before the targets are drawn, and that the commitment covers."""

    settings: Settings
    triggers: Annotated[tuple[JsonValue, ...], Field(max_length=MAX_MARKS)] = ()
    outcomes: Outcomes
    options: Annotated[tuple[int, ...], Field(min_length=2)]
    queries: Annotated[tuple[Query, ...], Field(max_length=MAX_QUERIES)] = ()
    pool: Pool | None = None
    """In silent mode, this takes the place of triggers and queries."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        silent = self.settings.mode == "silent"
        if (silent, silent) != (self.pool is not None, self.settings.scorer == MEMBERSHIP):
            raise ValueError("its mode, its pool and its statistic do not go together")
        if len(self.outcomes.names) > MAX_OUTCOMES:
            raise ValueError("there are too many outcomes")
        return self._pool_fits(self.pool) if self.pool else self._triggers_fit()

    def _pool_fits(self, pool: Pool) -> Self:
        labels = {
            label for row in (*pool.rows, *pool.controls) for label in (row.label, row.other_label)
        }
        if self.triggers or self.queries or self.options != tuple(range(self.group)):
            raise ValueError("it has the parts of another mode")
        if (
            len(pool.rows) % self.group
            or not len(self.settings.proportions) < self.group <= LARGEST_GROUP
        ):
            raise ValueError("its rows do not form even groups")
        if not labels <= {NO_GROUP, *range(len(self.outcomes.names))}:
            raise ValueError("the pool's labels are not among the outcomes")
        if not all(
            set(self.kind.columns) <= row.cells.keys() for row in (*pool.rows, *pool.controls)
        ):
            raise ValueError("a pool row lacks a column")
        return self

    def _triggers_fit(self) -> Self:
        count = len(self.outcomes.names)
        if not (self.queries and isinstance(self.kind, Carrier)):
            raise ValueError("it has no queries with triggers")
        written = {outcome for option in self.options for outcome in self.task.written([option])}
        if not written <= set(range(count)):
            raise ValueError("the options are not among the outcomes")
        if not len(self.task.draw_shares) <= len(set(self.options)) == len(self.options):
            raise ValueError("there are too few distinct options")
        if not all(CONTROL <= query.mark < len(self.triggers) for query in self.queries):
            raise ValueError("a query belongs to no mark")
        return self

    @property
    def group(self) -> int:
        """In silent mode, the rows of one mark."""
        return len(self.options)

    @property
    def task(self) -> Task:
        settings = self.settings
        return TASKS[settings.task](
            self.outcomes,
            settings.mode,
            settings.proportions,
            settings.second_word,
            settings.own_words,
        )

    @property
    def kind(self) -> Kind:
        settings = self.settings
        return KINDS[settings.layout](settings.task, settings.input_columns, settings.label_column)

    @property
    def statistic(self) -> Statistic:
        return STATISTICS[self.settings.scorer]

    @property
    def design(self) -> Design:
        if not self.pool:
            return self.task.design(len(self.triggers), self.options)
        expected = np.array([row.expected for row in self.pool.rows])
        shares = self.settings.proportions
        return Design(len(expected) // self.group, self.options, shares, expected=expected)

    @property
    def digest(self) -> str:
        content = self.model_dump(mode="json", exclude_defaults=True)
        # The case of a header is no part of the data.
        settings = content["settings"]
        settings["input_columns"] = [name.casefold() for name in settings["input_columns"]]
        settings["label_column"] = settings["label_column"] and settings["label_column"].casefold()
        text = json.dumps(content, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def draw(self, secret: str, nonce: str) -> tuple[tuple[int, ...], ...]:
        """Each mark's targets, as positions in `options`."""
        design = self.design
        sizes = {"marks": design.marks, "options": len(design.options)}
        return keyed.draw_targets(secret, self.digest, nonce, places=len(design.shares), **sizes)
