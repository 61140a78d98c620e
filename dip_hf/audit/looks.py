"""The audits that were made with a key. Each is one more chance of a false alarm."""

import hashlib
import logging

from dip_hf.common.errors import DipError
from dip_hf.common.private import append_line, read_lines
from dip_hf.keys.key import Key

AUDIT = "dip_hf_audit"

log = logging.getLogger(__name__)


def digest_of(*found: object) -> str:
    """Answers that give the same scores are the same audit."""
    return hashlib.sha256(repr(found).encode()).hexdigest()[:32]


def looks_with(key: Key, digest: str, keys_tried: int = 1) -> int:
    """All that are on record, and this one. A trace counts once for each key that it tried."""
    audits, path = {digest: keys_tried}, key.file_beside("audits")
    try:
        for each in read_lines(path):
            audits[each[AUDIT]] = max(audits.get(each[AUDIT], 1), int(each["keys"]))
    except TypeError, KeyError, OverflowError:
        raise DipError(f"{path} is no record of audits. Move it away.") from None
    return sum(audits.values())


def note_audit(key: Key, digest: str, keys_tried: int, **facts: object) -> None:
    if path := key.file_beside("audits"):
        try:
            append_line(path, {AUDIT: digest, "keys": keys_tried, **facts})
        except OSError as error:
            log.warning(
                "This audit is not recorded in %s: %s. Count it in looks.", path, error.strerror
            )
