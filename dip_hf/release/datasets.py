"""`mark`: a dataset in, a marked dataset and its key out."""

import inspect
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from dip_hf.common.errors import DipError
from dip_hf.common.private import check_new
from dip_hf.data.loaded import Loaded, write_parquet
from dip_hf.data.opening import loaded_source
from dip_hf.data.splits import Splits
from dip_hf.data.streams import Stream
from dip_hf.keys.draft import Draft
from dip_hf.keys.register import as_copies
from dip_hf.marking.checks import check_buyers
from dip_hf.marking.marked import Marked
from dip_hf.marking.modes import draft_for, knowing_each_other, mark_source, marked_copies
from dip_hf.marking.options import Options
from dip_hf.release.hub import push


@dataclass(frozen=True)
class Release(Marked):
    """The marked dataset, which is for buyers, and the key, which is not."""

    dataset: Splits = field(repr=False)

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
        with tempfile.TemporaryDirectory() as folder:
            splits = write_parquet(self.dataset, Path(folder))
            files = {f"data/{path.name}": path for path in sorted(Path(folder, "data").iterdir())}
            return push(
                files, self.key, repo_id, private=private, notice=notice, token=token, splits=splits
            )


def _with_options[Function: Callable[..., object]](function: Function) -> Function:
    """Show the fields of `Options` as the keywords of `function`, in `help` and in editors."""
    signature = inspect.signature(function)
    own = {name: each for name, each in signature.parameters.items() if name != "options"}
    shared = [p for name, p in inspect.signature(Options).parameters.items() if name not in own]
    vars(function)["__signature__"] = signature.replace(parameters=[*own.values(), *shared])
    lines = [f"        {each.name}: {each.metadata['help']}." for each in fields(Options)]
    function.__doc__ = "\n".join([f"{function.__doc__}\n\n    Args:", *lines])
    return function


def _options(given: dict[str, Any]) -> Options:
    if isinstance(given.get("draft"), str | Path):
        given["draft"] = Draft.load(given["draft"])
    return Options(**given)


def _release(source: Loaded | Stream, marked: Marked, options: Options) -> Release:
    edited = source.edited(marked.edits, options.batch_size, options.num_proc)
    return Release(**vars(marked), dataset=edited)


@_with_options
def mark(dataset: Splits, **options: Any) -> Release:
    """Watermark a Dataset or a stream, or the training split of several. The input stays as is."""
    source, settings = loaded_source(dataset), _options(options)
    return _release(source, mark_source(source, settings), settings)


@_with_options
def commit(dataset: Splits, *, secret: str | None = None, draft: Any = None, **options: Any) -> str:
    """A commitment that says that a nonce follows.

    `mark` meets it from the file `draft`, or else from the same secret, data and options.
    """
    if secret is None and draft is None:
        raise DipError("A commitment needs a new file for its draft, or the secret to mark with.")
    if draft is not None:
        check_new(Path(draft), "draft")
    found = draft_for(loaded_source(dataset), Options(secret=secret, **options), (), {})
    if draft is not None:
        found.save(draft)
    return "\n".join(key.commitment for key in found.keys)


@_with_options
def mark_copies(
    dataset: Splits, buyers: Sequence[str], *, keys: Any = None, **options: Any
) -> dict[str, Release]:
    """A separately keyed release for each buyer.

    `keys` holds those of earlier copies, as for `trace`. Their buyers get a later version.
    """
    source, settings, known = loaded_source(dataset), _options(options), as_copies(keys or {})
    check_buyers(buyers, settings)
    copies = knowing_each_other(dict(marked_copies(source, settings, buyers, known)), known)
    return {buyer: _release(source, copies[buyer], settings) for buyer in buyers}
