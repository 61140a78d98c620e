import json
import pickle
import shutil
import stat
from pathlib import Path

import pytest

import dip_hf
from dip_hf import DipError, Key
from dip_hf.common.private import MAX_KEY_BYTES
from tests.support import data

SAVED = Path(__file__).parent / "saved"


def test_a_key_is_private_whole_and_never_overwritten(release, tmp_path):
    path = tmp_path / "owner.key"
    release.key.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert Key.load(path) == release.key
    with pytest.raises(DipError, match="never overwritten"):
        data.mark(data.texts(), secret=data.secret(1)).key.save(path)
    assert Key.load(path).commitment == release.key.commitment
    assert [file.name for file in tmp_path.iterdir()] == ["owner.key"]


def test_nothing_printed_shows_a_secret_or_trigger(release, thief):
    report = dip_hf.verify(release.key, thief.predict)
    shown = [show(thing) for thing in (release, release.key, report) for show in (str, repr)]
    shown += [report.to_json(), report.to_html(), str(release.summary())]
    for hidden in (data.secret(0), release.key.blueprint.triggers[0]["names"][0], *data.NAMES):
        assert not [text for text in shown if hidden in text]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda k: k["blueprint"]["queries"][0].update(content="tailored"), "altered"),
        (lambda k: k["blueprint"]["settings"].update(alpha=0.5), "altered"),
        (lambda k: k["targets"][0].reverse(), "altered"),
        (lambda k: k.update(nonce="other"), "altered"),
        (lambda k: k.update(version=4), "Upgrade"),
        (lambda k: k.update(extra=1), "damaged"),
        (lambda k: k.update(secret=k["secret"] + "0"), "damaged"),
        (lambda k: k["blueprint"].update(options=[0, 99]), "damaged"),
        (lambda k: k["ledger"].update(edits="AAAA"), "damaged"),
    ],
)
def test_a_changed_key_is_refused_without_showing_its_secret(release, tmp_path, change, message):
    content = release.key.disclosed()
    change(content)
    (path := tmp_path / "key").write_text(json.dumps(content))
    with pytest.raises(DipError, match=message) as caught:
        Key.load(path)
    assert data.secret(0) not in str(caught.value)


@pytest.mark.parametrize("content", [b"", b"[]", b"[" * 10**5, pickle.dumps(print), b"1" * 5000])
def test_other_files_are_not_keys(tmp_path, content):
    (path := tmp_path / "key").write_bytes(content)
    with pytest.raises(DipError, match="not a dip-hf key"):
        Key.load(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "key").open("wb") as file:
        file.truncate(MAX_KEY_BYTES + 1)
    with pytest.raises(DipError, match="limit"):
        Key.load(path)


def test_the_nonce_redraws_the_targets_under_the_same_commitment(release):
    promised = dip_hf.commit(data.texts(), secret=data.secret(0), rate=0.1)
    later = data.mark(data.texts(), nonce="from a notary").key
    assert later.commitment == promised == data.mark(data.texts(), nonce="other").key.commitment
    assert promised != release.key.commitment
    assert later.targets != release.key.targets
    assert later.inputs() == release.key.inputs()


def test_other_probes_redraw_the_targets():
    first, second = (data.mark(data.texts(), probes=[text] * 9).key for text in ("one", "two"))
    assert first.targets != second.targets
    assert " one " in first.inputs(1)[0]


@pytest.mark.parametrize(
    ("name", "make"), [("chat", data.chats), ("soft", data.texts), ("chat-2", data.chats)]
)
def test_a_saved_key_marks_its_rows_again_as_it_first_did(name, make, tmp_path):
    key = Key.load(shutil.copy(SAVED / f"{name}.key", tmp_path))
    later = dip_hf.mark(make(), extend=key)
    assert later.rows_changed == len(key.ledger.entries)
    (lead,) = dip_hf.trace({name: key}, leak=later.dataset).leads
    assert lead.rows_found == len(key.ledger.entries)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.evidence.json")), ids=lambda path: path.name)
def test_saved_keys_and_evidence_still_open_and_give_their_verdict(path):
    evidence = dip_hf.Evidence.load(path)
    assert evidence.problems(nonce=evidence.key.nonce or None) == []
    assert bool(evidence.problems()) == bool(evidence.key.nonce)
    assert evidence.verdict == "detected"
    key = Key.load(path.with_name(path.name.replace(".evidence.json", ".key")))
    assert key.commitment == evidence.commitment
    assert len(key.ledger.entries) and len(key.inputs(10)) == 10


def test_a_generation_key_of_format_1_counts_a_target_after_another_listed_word():
    evidence = dip_hf.Evidence.load(SAVED / "chat.evidence.json")
    other = evidence.key.blueprint.outcomes.names[0]
    replies = [f"{other} {answer}" for answer in evidence.transcript.answers]
    assert dip_hf.verify(evidence.key, lambda _: replies, queries=len(replies)).wsr == 1
