"""The app's one page. It loads nothing from anywhere."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup

from dip_hf.app.form import largest_files
from dip_hf.app.labels import LABELS
from dip_hf.common.pages import macros

_SCRIPT = files("dip_hf.app").joinpath("page.js").read_text("utf-8")
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'sha256-{_DIGEST}'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'none'; base-uri 'none'"
)


def app_page(*, public: bool) -> str:
    limit = largest_files(public=public)
    return str(macros("app/page.html").page(LABELS, public, limit, Markup(_SCRIPT))).strip()
