"""Recognise and decode sound files."""

import io

import numpy as np
from numpy.typing import NDArray
lazy import soundfile
lazy from scipy.signal import resample_poly

from dip_hf.common.errors import DipError

SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")
_STARTS = (b"fLaC", b"OggS", b"ID3", b"\xff\xfb")
# Speech models hear no more than this at once.
LONGEST_SECONDS = 30


def is_sound(content: bytes | None, path: str | None) -> bool:
    if content:
        return content.startswith(_STARTS) or content[8:12] == b"WAVE"
    return (path or "").lower().endswith(SUFFIXES)


def waveform(content: bytes, rate: int) -> NDArray[np.float32]:
    """The start of a recording, in one channel with `rate` samples a second."""
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            samples = file.read(LONGEST_SECONDS * file.samplerate, "float32", always_2d=True)
            return resample_poly(samples.mean(axis=1), rate, file.samplerate)
    except soundfile.SoundFileError:
        raise DipError(
            "A recording is not WAV, FLAC, MP3 or Ogg. Audit the model through dip_hf.Losses."
        ) from None
