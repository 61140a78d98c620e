"""The entries to marking. The same source, options and secret always give the same result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from dip_hf.common.errors import DipError, NoPlaceForTriggers, Remedy
from dip_hf.data.sample import Sample
from dip_hf.data.source import Source
from dip_hf.keys.draft import Draft
from dip_hf.keys.key import Key, Names
from dip_hf.keys.register import Copies
from dip_hf.marking.checks import check_options, mode_of
from dip_hf.marking.marked import Marked, joined
from dip_hf.marking.options import Options
from dip_hf.marking.order import Order
from dip_hf.marking.sampled import part_of, sample_for, sample_of, secret_of
from dip_hf.marking.silent.mark import Silent
from dip_hf.marking.triggered.mark import Triggered
from dip_hf.marking.way import Way
from dip_hf.stats import keyed

SILENT = Remedy("mode", "silent", "With {} no row changes, and any layout will do.")
TRIGGERS_FIT = "Triggers leave these rows valid, and there are enough of them."


class _Marker:
    """Makes the copies of one source. They share a salt, and so a sample."""

    def __init__(self, way: Way, options: Options, like: Sequence[Key] = ()) -> None:
        self.way, self.options, self.like = way, options, like
        self.sample: Sample | None = None

    def design(self, buyer: str, *, awaits_nonce: bool) -> tuple[Key, ...]:
        options, secret = self.options, secret_of(self.options)
        if self.sample is None:
            self.way.check_early(options)
            salt = self.like[0].salt if self.like else keyed.row_salt(secret)
            self.sample = self.way.prepared(
                sample_of(self.way.source, options, salt, self.way.mode), options
            )
        names = Names(dataset=options.dataset_name or "", owner=options.owner or "", buyer=buyer)
        keys = []
        for part in range(options.parts):
            own = keyed.part_secret(secret, part) if options.parts > 1 else secret
            like, rows = (
                self.like[part] if self.like else None,
                part_of(self.sample, part, options.parts),
            )
            # A pool is shared only as long as the data still has it.
            like = like if like and like.blueprint.pool and self.way.fits(rows, like) else None
            key = self.way.designed(
                rows, options, Order(own, part, awaits_nonce, bool(buyer)), like
            )
            keys.append(key.having(names=names))
        self.like = keys if buyer else ()
        return tuple(keys)

    def _applied(self, sample: Sample, keys: Sequence[Key], step: Callable[..., Marked]) -> Marked:
        parts = (part_of(sample, key.settings.part, key.settings.parts) for key in keys)
        return joined(
            [step(rows, key, self.options) for rows, key in zip(parts, keys, strict=True)]
        )

    def fresh(self, buyer: str) -> Marked:
        options = self.options
        if options.draft is None:
            keys = self.design(buyer, awaits_nonce=bool(options.nonce))
        else:
            keys = options.draft.of(buyer)
            self.sample = self.sample or self.way.prepared(
                sample_for(self.way.source, options.draft.keys), options
            )
            if not all(self.way.fits(self.sample, key) for key in keys):
                raise DipError("The data is not that which `dip-hf commit` was given.")
        assert self.sample is not None
        drawn = [key.with_nonce(options.nonce) if options.nonce else key for key in keys]
        return self._applied(self.sample, drawn, self.way.first)

    def later(self, keys: Sequence[Key]) -> Marked:
        sample = sample_for(self.way.source, keys)
        later = [key.having(edition=key.edition + 1) for key in keys]
        return self._applied(sample, later, self.way.extended)


def _in_a_fitting_mode[Result](
    source: Source, options: Options, work: Callable[[_Marker], Result], like: Sequence[Key] = ()
) -> tuple[Result, str | None]:
    """The result, and why it has its mode if that was left to the data."""
    check_options(options)
    mode = mode_of(options)
    if mode == "silent":
        return work(_Marker(Silent(source), options, like)), None
    try:
        return work(_Marker(Triggered(source), options, like)), None if mode else TRIGGERS_FIT
    except NoPlaceForTriggers as error:
        if mode:
            raise error.also(SILENT) from None
        reason = f"A hard mark was not possible. {error.reason or error.cause}"
    return work(_Marker(Silent(source), options)), reason


def design_for(source: Source, options: Options) -> Key:
    """The key that marking would draw, without its marked rows."""
    if options.earlier:
        return options.earlier[0]
    design = partial(_Marker.design, buyer="", awaits_nonce=False)
    return _in_a_fitting_mode(source, options, design)[0][0]


def design_for_a_model(source: Source, options: Options) -> Key:
    """A key whose triggers go into a model, and into no release. Any rows can carry them there."""
    check_options(options)
    order = Order(secret_of(options), awaits_nonce=bool(options.nonce))
    sample = sample_of(source, options, keyed.row_salt(order.secret), "hard")
    return Triggered(source).designed(sample, options, order, None).with_nonce(options.nonce or "")


def draft_for(source: Source, options: Options, buyers: Sequence[str], known: Copies) -> Draft:
    """Keys whose commitments say that a nonce follows."""

    def design(marker: _Marker) -> Draft:
        return Draft(
            tuple(k for name in buyers or [""] for k in marker.design(name, awaits_nonce=True))
        )

    options, like = _like_the_others(options, known)
    return _in_a_fitting_mode(source, options, design, like)[0]


def mark_source(source: Source, options: Options) -> Marked:
    def mark(marker: _Marker) -> Marked:
        return marker.later(options.earlier) if options.earlier else marker.fresh("")

    marked, reason = _in_a_fitting_mode(source, options, mark)
    return replace(marked, reason=reason)


def _like_the_others(options: Options, known: Copies) -> tuple[Options, Sequence[Key]]:
    """A new buyer gets the settings of the first, as far as the options leave them open."""
    like = next((keys for keys in known.values() if keys[0].names.buyer), ())
    if not like or options.draft or mode_of(options) not in (None, like[0].settings.mode):
        return options, ()
    settings, names = like[0].settings, like[0].names
    theirs = {name: getattr(settings, name) for name in ("mode", "rate", "alpha", "parts")}
    theirs |= (
        {"task": settings.task, "input_column": settings.input_columns}
        if settings.task != "other"
        else {}
    )
    theirs |= {"label_column": settings.label_column, "id_column": settings.id_column or None}
    theirs |= {
        "relabel": settings.relabel or None,
        "dataset_name": names.dataset,
        "owner": names.owner,
    }
    left_open = {
        n: value for n, value in theirs.items() if getattr(options, n) == getattr(Options, n)
    }
    options = replace(options, **left_open)
    is_alike = all(
        getattr(options, n) == theirs[n] for n in ("rate", "alpha", "parts", "id_column", "relabel")
    )
    return options, like if is_alike else ()


def marked_copies(
    source: Source, options: Options, buyers: Sequence[str], known: Copies
) -> Iterator[tuple[str, Marked]]:
    """A release for each buyer: a later version for those who are `known`, or else a first one."""
    for buyer in (name for name in buyers if name in known):
        others = [key for name, keys in known.items() if name != buyer for key in keys]
        earlier = [key.beside(others) for key in known[buyer]]
        yield buyer, mark_source(source, replace(options, extend=earlier, nonce=None, draft=None))
    if new := [name for name in buyers if name not in known]:
        options, like = _like_the_others(options, known)
        (marker, first), reason = _in_a_fitting_mode(
            source, options, lambda m: (m, m.fresh(new[0])), like
        )
        yield new[0], replace(first, reason=reason)
        yield from ((buyer, replace(marker.fresh(buyer), reason=reason)) for buyer in new[1:])


def knowing_each_other(copies: dict[str, Marked], known: Copies) -> dict[str, Marked]:
    """Each key can then tell another buyer's copy from its own."""
    every = [key for keys in (*known.values(), *(m.keys for m in copies.values())) for key in keys]
    return {
        name: marked.having([key.beside(every) for key in marked.keys])
        for name, marked in copies.items()
    }
