"""`mark`: a dataset in, a marked dataset and its key out."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import IterableDataset, IterableDatasetDict

from dip_hf.errors import DipError
from dip_hf.key import Key
from dip_hf.marking.marker import Marked, Marker
from dip_hf.marking.options import Options, check_buyers
from dip_hf.marking.rewrite import with_edits
from dip_hf.marking.splits import split_for_marking, training_split
from dip_hf.marking.streams import Stream
from dip_hf.marking.survey import survey_if_large
from dip_hf.tasks.base import Mode, TaskName
from dip_hf.triggers import Trigger


@dataclass(frozen=True)
class Release(Marked):
    """The marked dataset, which is for buyers, and the key, which is not."""

    dataset: Any = field(repr=False)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        notice: bool = True,
        token: str | None = None,
    ) -> str:
        """Upload the dataset with a card that carries the commitment. Returns the commit's URL.

        A new repository is private unless `private=False`. `notice` puts a plain statement that
        the data is watermarked on the card.
        """
        from dip_hf.files.arrow import write_parquet
        from dip_hf.hub import push

        with tempfile.TemporaryDirectory() as folder:
            splits = write_parquet(self.dataset, Path(folder))
            files = {f"data/{path.name}": path for path in sorted(Path(folder, "data").iterdir())}
            return push(
                files, self.key, repo_id, private=private, notice=notice, token=token, splits=splits
            )


def marker_for(dataset: Any, options: Options) -> Marker:
    train, held_out = split_for_marking(dataset)
    if isinstance(train, IterableDataset):
        stream = Stream(train)
        return Marker(stream, stream.features, held_out, options)
    return Marker(survey_if_large(train.with_format("arrow")[:]), train.features, held_out, options)


def _release(
    dataset: Any, marker: Marker, batch_size: int | None = None, num_proc: int | None = None
) -> Release:
    marked = marker.mark()
    if not isinstance(marker.survey, Stream):
        changed = with_edits(dataset, marked.edits, batch_size, num_proc)
        return Release(**vars(marked), dataset=changed)
    changed = marker.survey.with_edits(marker.rows, marked.edits, marked.key)
    if isinstance(dataset, IterableDatasetDict):
        changed = IterableDatasetDict(dataset | {training_split(dataset): changed})
    return Release(**vars(marked), dataset=changed)


def mark(
    dataset: Any,
    *,
    task: TaskName | None = None,
    input_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    mode: Mode = "hard",
    trigger: str | Trigger | None = None,
    marks: int | None = None,
    proportions: Sequence[float] = (0.2, 0.8),
    mu: float = 0.25,
    rate: float = 0.01,
    clean_label: bool = False,
    selection: str = "kmeans",
    encoder: Any = None,
    probes: Any = None,
    alpha: float = 0.001,
    secret: str | None = None,
    nonce: str | None = None,
    extend: Key | None = None,
    batch_size: int | None = None,
    num_proc: int | None = None,
) -> Release:
    """Watermark a Dataset or a stream, or the training split of several. The input is not changed.

    Args:
        task, input_column, label_column: inferred when left out. Two input columns are a pair.
        mode: "hard" is verified from labels or text, "soft" from confidences.
        trigger: a built-in name or a `Trigger`. The default is "sentence" or "frame".
        marks: by default, as many as the options call for and the rows can carry.
        proportions: the share of a mark's rows that each of its targets gets, in hard mode.
        mu: the share of a mark's rows that get its target, in soft mode.
        rate: the largest share of rows that may change.
        clean_label: change no label: triggers go on rows that have the target already.
        selection: "kmeans" spreads the marked rows over the data; "random" downloads nothing.
        encoder: a model name, a function from inputs to embeddings, or one embedding a row.
        probes: a Dataset or list of inputs to carry the triggers when verifying.
        alpha: the false-alarm rate at which the verdict is "detected".
        secret: 64 hex digits. Fresh from the operating system by default.
        nonce: a third party's text, received after the commitment was published.
        extend: the key of an earlier version, whose settings then apply.
        batch_size, num_proc: passed to `datasets.map`. They do not affect the result.
    """
    options = Options(
        task=task,
        input_column=input_column,
        label_column=label_column,
        mode=mode,
        trigger=trigger,
        marks=marks,
        proportions=proportions,
        mu=mu,
        rate=rate,
        clean_label=clean_label,
        selection=selection,
        encoder=encoder,
        probes=probes,
        alpha=alpha,
        secret=secret,
        nonce=nonce,
        extend=extend,
    )
    return _release(dataset, marker_for(dataset, options), batch_size, num_proc)


def commit(dataset: Any, *, secret: str, **options: Any) -> str:
    """The commitment that `mark` will give for the same secret and options, whatever the nonce."""
    if secret is None:
        raise DipError("A commitment needs the secret that you will mark with.")
    key, _ = marker_for(dataset, Options(secret=secret, **options)).design()
    return key.commitment


def mark_copies(dataset: Any, buyers: Sequence[str], **options: Any) -> dict[str, Release]:
    """A separately keyed release for each buyer. The data is embedded once."""
    settings = Options(**options)
    check_buyers(buyers, settings)
    marker = marker_for(dataset, settings)
    return {buyer: _release(dataset, marker) for buyer in buyers}
