"""An authority's signed word that a commitment, some files and their names existed at a time.

The protocol is that of RFC 3161, section 3.4.
"""

import base64
import hashlib
import json
import os
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
lazy import httpx
lazy import rfc3161_client
lazy from cryptography import x509

from dip_hf.common.errors import DipError, require_extra
from dip_hf.common.private import append_line, read_lines
from dip_hf.common.types import Record
from dip_hf.keys.key import Key, Names

TIMEOUT, LONGEST_REPLY = 30, 2**20


def digest_of_files(path: Path) -> str:
    """SHA-256 of a file; of a folder, that of the lines that `sha256sum` gives for its files."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    names = sorted(f.relative_to(path).as_posix() for f in path.rglob("*") if f.is_file())
    lines = "".join(f"{digest_of_files(path / name)}  {name}\n" for name in names)
    return hashlib.sha256(os.fsencode(lines)).hexdigest()


class Statement(Record):
    commitment: str
    nonce: str
    files: str
    names: Names

    @property
    def message(self) -> bytes:
        return json.dumps(self.model_dump(), sort_keys=True, separators=(",", ":")).encode()


class Stamp(Record):
    """It holds no secret, and can be published."""

    statement: Statement
    token: str
    """The authority's whole reply, in base 64."""

    @classmethod
    def requested(cls, statement: Statement, url: str) -> Self:
        """The server sees only a hash of the statement."""
        client = _client()
        builder = client.TimestampRequestBuilder().data(statement.message)
        request = builder.hash_algorithm(client.HashAlgorithm.SHA256).build()
        stamp = cls(
            statement=statement, token=base64.b64encode(_post(url, request.as_bytes())).decode()
        )
        if stamp._response().tst_info.nonce != request.nonce:
            raise DipError("The timestamp server's reply is not one to this request.")
        return stamp

    def _response(self) -> Any:
        try:
            response = _client().decode_timestamp_response(base64.b64decode(self.token))
            imprint = response.tst_info.message_imprint.message
        except DipError:
            raise
        except ValueError:
            raise DipError("The timestamp is no granted RFC 3161 reply.") from None
        if imprint != hashlib.sha256(self.statement.message).digest():
            raise DipError("The timestamp is for another commitment, other files or other names.")
        return response

    @property
    def time(self) -> str:
        return self._response().tst_info.gen_time.isoformat(timespec="seconds")

    def check(self, authority: Path) -> None:
        """`authority` has the root certificates that the checker trusts, as PEM."""
        client, response = _client(), self._response()

        try:
            roots = x509.load_pem_x509_certificates(authority.read_bytes())
        except ValueError:
            raise DipError(f"{authority} holds no PEM certificate.") from None
        try:
            client.VerifierBuilder(roots=roots).build().verify_message(
                response, self.statement.message
            )
        except client.VerificationError:
            raise DipError("The timestamp is not signed by that authority.") from None


def _client() -> Any:
    require_extra("timestamp", "rfc3161_client")

    return rfc3161_client


def _post(url: str, request: bytes) -> bytes:

    headers, reply = {"Content-Type": "application/timestamp-query"}, b""
    try:
        with httpx.stream(
            "POST", url, content=request, headers=headers, timeout=TIMEOUT
        ) as response:
            for part in response.raise_for_status().iter_bytes():
                if len(reply := reply + part) > LONGEST_REPLY:
                    raise DipError("The timestamp server's reply is too long to be one.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DipError(f"The timestamp server gave no timestamp: {error}") from None
    return reply


def timestamp(key: Key, files: str | os.PathLike[str], server: str, **names: str) -> Stamp:
    """Have `server` sign the key's commitment, the delivered `files`, and the names.

    The stamp is kept beside the key's file, and goes into its evidence. `names` may give a
    `dataset`, `owner` or `buyer` that the key lacks.
    """
    if (path := key.file_beside("stamps")) is None:
        raise DipError("Load the key from its file: its timestamps are kept beside that.")
    if unknown := sorted(set(names) - set(Names.model_fields)):
        raise DipError(f"A timestamp has no name {unknown[0]!r}.")
    statement = Statement(
        commitment=key.commitment,
        nonce=key.nonce,
        files=digest_of_files(Path(files)),
        names=Names(**key.names.model_dump() | names),
    )
    append_line(path, (stamp := Stamp.requested(statement, server)).model_dump())
    return stamp


def stamps_of(key: Key) -> tuple[Stamp, ...]:
    path = key.file_beside("stamps")
    try:
        return tuple(map(Stamp.model_validate, read_lines(path)))
    except ValidationError:
        raise DipError(f"{path} holds something other than timestamps.") from None
