"""A transformers model, pipeline or PEFT adapter on this machine."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

lazy import torch

from dip_hf.common.errors import DipError, check_count, require_extra
from dip_hf.suspects.base import (
    A_TEMPLATE,
    MOST_TOKENS,
    NOT_A_TABLE_MODEL,
    Access,
    Answers,
    Scope,
    Suspect,
    plain_answer,
)
from dip_hf.tasks.requests import (
    Classify,
    Compare,
    Generate,
    NextToken,
    Prompt,
    Request,
    ScoreFile,
    ScoreRow,
    ScoreText,
)
lazy from dip_hf.suspects.classifying import class_scores
lazy from dip_hf.suspects.generating import Writer
lazy from dip_hf.suspects.heads import HEADS
lazy from dip_hf.suspects.loading import load_model, load_processor
lazy from dip_hf.suspects.losses import in_best_layout

# The usual 100 queries make three batches.
BATCH = 34
_SERVED = "Serve it with llama.cpp, and audit that endpoint."
_PICKLED = (
    "Opening a pickle runs its code. If you trust it, load it in Python and pass its `predict`."
)
_FILES = {".gguf": _SERVED} | dict.fromkeys((".joblib", ".pkl", ".pickle", ".pt", ".pth"), _PICKLED)


class LocalModel(Suspect):
    """A name, a folder or a loaded model.

    Args:
        device_map: as in transformers. By default, all GPUs, and the CPU for what does not fit.
        max_tokens: how far the model may reason.
    """

    def __init__(
        self,
        model: Any,
        processor: Any = None,
        *,
        device_map: Any = None,
        max_tokens: int = MOST_TOKENS,
    ) -> None:
        check_count("max_tokens", max_tokens)
        if isinstance(model, str | Path):
            model = _checked(str(model))
        require_extra("models", "torch", "transformers")
        self.model, self.processor = model, processor
        self.device_map, self.max_tokens = device_map, max_tokens
        name = model if isinstance(model, str) else model.name_or_path or type(model).__name__
        # A report may be shared, and the owner's folders are no part of it.
        self.description = f"{Path(name).name if Path(name).is_absolute() else name} (local)"
        self._place = str(Path(name).resolve()) if Path(name).is_dir() else name

    @property
    def identity(self) -> str:
        return self._place

    def access(self, like: ScoreRow) -> Access:

        return "losses" if type(like) in HEADS else "answers"

    def load(self, request: Request) -> None:

        if isinstance(request, Classify) and isinstance(request.input, dict):
            raise DipError(NOT_A_TABLE_MODEL)
        name = self.model if isinstance(self.model, str) else ""
        try:
            if name:
                self.model = load_model(name, request, self.device_map)
            if self.processor is None:
                self.processor = load_processor(name, self.model, request)
        except DipError:
            raise
        # A damaged file fails in the words of whichever library reads it.
        except Exception as error:
            raise DipError(f"Cannot load {self.description}: {str(error).strip()[:400]}") from error
        writes = isinstance(request, Prompt | ScoreText)
        if self.model.can_generate() != writes and not isinstance(request, Compare | ScoreFile):
            if writes:
                raise DipError(f"The key is for generation, and {self.description} is not.")
            raise DipError(
                f"The key is for labelled data, and {self.description} writes.", A_TEMPLATE
            )

    def ask(self, requests: Mapping[int, Request], scope: Scope) -> Answers:

        self.load(first := next(iter(requests.values())))
        writer = Writer(self.model, self.processor, self.max_tokens)
        heads = {Classify: class_scores, **HEADS}
        methods: dict[type, Callable[[list[Any]], Iterable[Any]]] = {
            Generate: writer.replies,
            NextToken: writer.next_tokens,
            **{of: partial(head, self.model, self.processor) for of, head in heads.items()},
        }
        if isinstance(first, Generate):
            self.failure = f"its reasoning did not end within {self.max_tokens} tokens"
        # Inputs of like length need little padding.
        numbers = sorted(requests, key=lambda n: len(str(requests[n].input)))
        was_training = self.model.training
        self.model.eval()
        try:
            if isinstance(first, ScoreText) and first.other_layouts:
                requests = in_best_layout(self.model, self.processor, requests)
            for start in range(0, len(numbers), BATCH):
                batch = numbers[start : start + BATCH]
                with torch.inference_mode():
                    answers = list(methods[type(first)]([requests[number] for number in batch]))
                yield from zip(batch, map(plain_answer, answers), strict=True)
        finally:
            self.model.train(was_training)


def _checked(name: str) -> str:
    path = Path(name).expanduser()
    if path.is_file():
        advice = _FILES.get(path.suffix.lower(), "Name the folder that holds its config.json.")
        raise DipError(f"{name} is a file, and no transformers model. {advice}")
    if (name.startswith((".", "/", "~")) or name.count("/") > 1) and not path.is_dir():
        raise DipError(f"There is no folder {name}.")
    return str(path) if name.startswith("~") else name
