"""The one exception that users are meant to see."""

import shlex
from collections.abc import Callable
from importlib.util import find_spec
from numbers import Integral
from typing import NamedTuple


class Remedy(NamedTuple):
    """An option that would mend an error, and a value for it that works or is an example."""

    option: str
    value: object
    purpose: str = "Give {}."
    """A sentence with a place for the option, as each interface words it."""

    def as_keyword(self) -> str:
        return f"{self.option}={self.value!r}"

    def as_flag(self) -> str:
        flag, value = f"--{self.option.replace('_', '-')}", self.value
        if isinstance(value, dict):
            value = " ".join(f"{name}={to}" for name, to in value.items())
        elif isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        return flag if value is True else f"{flag} {shlex.quote(str(value))}"


class DipError(ValueError):
    """Input that dip_hf cannot work with. `cause` says why, and `remedies` what would mend it."""

    def __init__(self, cause: str, *remedies: Remedy) -> None:
        super().__init__(cause, *remedies)
        self.cause, self.remedies = cause, remedies

    def worded(self, name: Callable[[Remedy], str]) -> str:
        advice = (each.purpose.replace("{}", name(each)) for each in self.remedies)
        return " ".join([self.cause, *advice])

    def also(self, remedy: Remedy) -> DipError:
        return DipError(self.cause, *self.remedies, remedy)

    def __str__(self) -> str:
        return self.worded(Remedy.as_keyword)


class NoPlaceForTriggers(DipError):
    """The data cannot take a hard or soft mark. A silent one may still work."""

    reason: str | None = None
    """The cause without any question to the user, if it has one."""


def raise_all(problems: list[str]) -> None:
    """Report every problem at once, so that one more run is enough."""
    if len(problems) == 1:
        raise DipError(problems[0])
    if problems:
        raise DipError("\n- ".join([f"{len(problems)} problems:", *problems]))


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise DipError(
            f"This needs {', '.join(missing)}. Install the extra dip-hf[{extra}]: "
            f'in a checkout, pip install ".[{extra}]".'
        )


def printable(text: str) -> str:
    """Keep a stranger's text from driving the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise DipError(f"{name} must be a whole number of 1 or more.")
