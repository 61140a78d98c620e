"""Everything that is derived from the secret. Saved keys depend on these exact bytes."""

import hashlib
import hmac

import numpy as np


def _mac(secret: str, *parts: str) -> int:
    # The nonce is the only free text, and it always comes last.
    message = "\n".join(("dip-hf 1", *parts)).encode()
    return int.from_bytes(hmac.digest(bytes.fromhex(secret), message, "sha256"))


def stream(secret: str, purpose: str) -> np.random.Generator:
    """Randomness for one step of marking. What one stream shows says nothing of another."""
    return np.random.default_rng(_mac(secret, "stream", purpose))


def row_salt(secret: str) -> int:
    return _mac(secret, "rows") % 2**64


def commitment(secret: str, digest: str) -> str:
    return hashlib.sha256(f"dip-hf 1\ncommitment\n{secret}\n{digest}".encode()).hexdigest()


def draw_targets(
    secret: str, digest: str, nonce: str, *, marks: int, options: int, places: int
) -> tuple[tuple[int, ...], ...]:
    """For each mark, `places` distinct options, uniformly and independently of other marks."""

    def draw(mark: int) -> tuple[int, ...]:
        left = list(range(options))
        return tuple(
            left.pop(_mac(secret, "target", digest, str(mark), str(place), nonce) % len(left))
            for place in range(places)
        )

    return tuple(draw(mark) for mark in range(marks))


def part_secret(secret: str, part: int) -> str:
    """It tells nothing of the secret, or of another part's."""
    return f"{_mac(secret, 'part', str(part)):064x}"


def coin(secret: str, row: int) -> bool:
    """Whether a row that could be marked is. Nothing that chose the row knows this."""
    return bool(_mac(secret, "coin", str(row)) % 2)
