"""No attack, and the paper's three augmentations."""

from dip_hf.training.cleaning import DEGREES, augmented
from dip_hf.training.theft import Theft


def plain(theft: Theft) -> Theft:
    return theft


def rotation(theft: Theft) -> Theft:
    return augmented(theft, degrees=DEGREES)


def crop(theft: Theft) -> Theft:
    return augmented(theft, crop=True)


def brightness(theft: Theft) -> Theft:
    return augmented(theft, brightness=0.2)
