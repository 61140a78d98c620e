"""The one exception that users are meant to see."""

from importlib.util import find_spec
from numbers import Integral


class DipError(ValueError):
    """Input that dip_hf cannot work with. The message names the cause and the remedy."""


class NoPlaceForTriggers(DipError):
    """The data cannot take a hard or soft mark. A silent one may still work."""

    def __init__(self, message: str, reason: str | None = None) -> None:
        """`reason` says the same without asking anything of the user."""
        super().__init__(message)
        self.reason = reason or message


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
