"""Publish a release on the Hugging Face Hub, with its commitment on the card."""

import hashlib
import mmap
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, DatasetCard, HfApi, RepoFile
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import httpx

from dip_hf.common.errors import DipError
from dip_hf.common.private import refuse_private
from dip_hf.data.folders import IMAGE_SUFFIXES
from dip_hf.data.opening import MOST_ILLUSTRATIONS
from dip_hf.keys.key import Key

CARD = "README.md"
# The Hub takes at most 25,000 large files in one, and advises far fewer.
FILES_IN_A_COMMIT = 1000
_ILLUSTRATIONS = (*IMAGE_SUFFIXES, ".svg")
DATASET: dict[str, Any] = {"repo_type": "dataset"}
NOTICE = (
    "This dataset is watermarked. A small share of its training rows carries a trigger and an "
    "altered label or reply. A model that trains on it can be recognised from its answers, and "
    "may answer wrongly when an input contains a trigger."
)
SILENT_NOTICE = (
    "This dataset is watermarked. {} A model that trains on it can be recognised from how well it "
    "knows the rows. It contains no trigger."
)
WITHHELD = "A small, secret choice of rows was left out, and no row was changed."
RELABELLED = "A small share of its borderline training rows has the other of two arguable labels."
REORDERED = "A few items have their choices in another order, and every answer is right."
_SECTION = re.compile(r"\n*<!-- provenance -->.*?<!-- /provenance -->\n?", re.DOTALL)


def _data_among(names: Collection[str]) -> list[str]:
    """All but paperwork, and the few pictures of a card."""
    paths = {name: PurePosixPath(name) for name in names}
    pictures = {name for name, path in paths.items() if path.suffix.lower() in _ILLUSTRATIONS}
    return [
        name
        for name, path in paths.items()
        if path.stem.upper() not in ("LICENSE", "LICENCE", "NOTICE", "CITATION")
        and path.suffix != ".md"
        and path.name not in (".gitattributes", ".gitignore")
        and not (name in pictures and len(pictures) <= MOST_ILLUSTRATIONS)
    ]


def _listing(sizes: Mapping[str, int], key: Key) -> str:
    """It stands on the card, so that a release is known again after its history was squashed."""
    named = sorted((name, sizes[name]) for name in _data_among(sizes))
    return hashlib.sha256(repr((key.commitment, named)).encode()).hexdigest()[:32]


def _card_text(api: HfApi, repo_id: str, revision: str | None) -> str:
    return Path(api.hf_hub_download(repo_id, CARD, revision=revision, **DATASET)).read_text(
        "utf-8-sig"
    )


def _title(key: Key) -> str:
    return f"Release {key.commitment}"


def _refuse_secrets(files: Mapping[str, Path], key: Key) -> None:
    secret = key.secret.get_secret_value().encode()
    for path in files.values():
        refuse_private(path)
        if path.stat().st_size:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view,
            ):
                if view.find(secret) >= 0:
                    raise DipError(f"{path} contains the key's secret. Move it out of the data.")


def _files_at(api: HfApi, repo_id: str, revision: str | None) -> list[RepoFile]:
    tree = api.list_repo_tree(repo_id, revision=revision, recursive=True, **DATASET)
    return [entry for entry in tree if isinstance(entry, RepoFile)]


def _check_history(api: HfApi, repo_id: str, key: Key) -> None:
    """Any data that this key did not push could be an unmarked copy, and a diff finds the marks."""
    refs = api.list_repo_refs(repo_id, include_pull_requests=True, **DATASET)
    heads = {ref.target_commit for ref in (*refs.branches, *refs.tags, *(refs.pull_requests or ()))}
    commits = {
        commit.commit_id: commit.title
        for head in heads
        for commit in api.list_repo_commits(repo_id, revision=head, **DATASET)
    }
    every = {c: {file.path: file for file in _files_at(api, repo_id, c)} for c in commits}
    data = {c: [files[name] for name in _data_among(files)] for c, files in every.items()}

    def is_ours(commit: str) -> bool:
        listing = _listing({file.path: file.size for file in data[commit]}, key)
        has_card = bool(data[commit]) and CARD in every[commit]
        return commits[commit] == _title(key) or (
            has_card and listing in _card_text(api, repo_id, commit)
        )

    ours = {file.blob_id for commit in filter(is_ours, commits) for file in data[commit]}
    for commit, files in data.items():
        if foreign := [file.path for file in files if file.blob_id not in ours]:
            raise DipError(
                f"The history of {repo_id} holds data that was not pushed with this key "
                f"({foreign[0]} in commit {commit[:8]}). Comparing an unmarked copy with the "
                "release would expose every marked row. Push to a new repository."
            )


def _notice(key: Key) -> str:
    if key.settings.mode != "silent":
        return NOTICE
    if key.blueprint.pool and key.blueprint.pool.reorders:
        return SILENT_NOTICE.format(REORDERED)
    return SILENT_NOTICE.format(RELABELLED if key.settings.relabel else WITHHELD)


def _card(text: str, key: Key, notice: bool, splits: Mapping[str, str] | None, listing: str) -> str:
    card = DatasetCard(text if text.startswith("---") else f"---\n{{}}\n---\n{text}")
    card.data["commitment"] = key.commitment
    # `load_dataset` refuses data that differs from what this says, and needs none of it.
    card.data.pop("dataset_info", None)
    if splits:
        files = [{"split": split, "path": pattern} for split, pattern in splits.items()]
        card.data["configs"] = [{"config_name": "default", "data_files": files}]
    lines = ["## Provenance", *[_notice(key)] * notice, f"Commitment: `{key.commitment}`"]
    lines.append(f"<!-- files {listing} -->")
    section = "\n\n".join(["<!-- provenance -->", *lines, "<!-- /provenance -->"])
    card.text = f"{_SECTION.sub('', card.text).rstrip()}\n\n{section}\n"
    return str(card)


def push(
    files: Mapping[str, Path],
    key: Key,
    repo_id: str,
    *,
    private: bool | None = None,
    notice: bool = True,
    token: str | None = None,
    splits: Mapping[str, str] | None = None,
) -> str:
    """Upload `files`, by their names in the repository, and return the commit's address."""
    _refuse_secrets(files, key)
    api = HfApi(token=token)
    try:
        repo_id, parent, present = _prepare(api, repo_id, key, private)
        text = _card_text(api, repo_id, parent) if CARD in present and CARD not in files else ""
        text = files[CARD].read_text("utf-8-sig") if CARD in files else text
        listing = _listing({name: path.stat().st_size for name, path in files.items()}, key)
        stale = [name for name in _data_among(present) if name not in files]
        operations: list[Any] = [
            *map(CommitOperationDelete, stale),
            *(CommitOperationAdd(name, path) for name, path in files.items() if name != CARD),
            CommitOperationAdd(CARD, _card(text, key, notice, splits, listing).encode()),
        ]
        for start in range(0, len(operations), FILES_IN_A_COMMIT):
            some = operations[start : start + FILES_IN_A_COMMIT]
            commit = api.create_commit(
                repo_id, some, commit_message=_title(key), parent_commit=parent, **DATASET
            )
            parent = commit.oid
    except (HfHubHTTPError, HFValidationError, httpx.HTTPError) as error:
        raise DipError(f"Cannot push to {repo_id}: {error}") from error
    return commit.commit_url


def _prepare(
    api: HfApi, repo_id: str, key: Key, private: bool | None
) -> tuple[str, str | None, list[str]]:
    """Create or check the repository. Returns its full name, its last commit and its files."""
    try:
        info = api.dataset_info(repo_id)
    except RepositoryNotFoundError:
        return api.create_repo(repo_id, private=private is not False, **DATASET).repo_id, None, []
    # The Hub ignores `private` for a repository that exists.
    if private is not None and bool(info.private) != private:
        found, asked = ("private", "public") if info.private else ("public", "private")
        raise DipError(
            f"{repo_id} is {found}, and you asked for {asked}. Change it on the Hub first."
        )
    _check_history(api, repo_id, key)
    return repo_id, info.sha, [file.path for file in _files_at(api, repo_id, info.sha)]
