"""What the page's buttons do."""

from datasets import disable_progress_bars

from dip_hf.app import auditing, marking
from dip_hf.app.demo import demo_outcome
from dip_hf.app.form import Form, Outcome
from dip_hf.common.errors import DipError

ACTIONS = {
    "demo": demo_outcome,
    "columns": marking.columns,
    "strength": marking.strength,
    "mark": marking.mark,
    "queries": auditing.queries,
    "verify": auditing.verify,
    "check": auditing.check,
}


def perform(form: Form) -> Outcome:
    if form.action not in ACTIONS:
        raise DipError("The app has no such action. Reload the page.")
    disable_progress_bars()
    return ACTIONS[form.action](form)
