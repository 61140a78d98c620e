"""HTML pages. Everything that is filled in is escaped."""

from functools import cache
from typing import Any

lazy from jinja2 import Environment, PackageLoader, StrictUndefined


@cache
def _templates() -> Any:

    loader = PackageLoader("dip_hf", ".")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def macros(path: str) -> Any:
    """The macros of a template, given by its path in the package."""
    return _templates().get_template(path).module


def page(title: str, body: str, *, private: bool = False) -> str:
    template = _templates().get_template("common/pages/page.html")
    return template.render(title=title, body=body, private=private)
