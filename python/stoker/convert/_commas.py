"""Tells the commas in numbers from those in lists of ids, such as 3,17 or 101,205,330."""

from enum import Enum


class Trait(Enum):
    """What a number may show, as a pattern to search for."""

    COMMA = ","
    NO_LIST = r"[^\d,-]|-.*,|^,|,$|,0\d"  # Lists have no signs, other marks or leading zeros.
    SHORT_START = r"^\d\d?,"
    TWO_COMMAS = ",.*,"
    PADDED = r",\d+0$"
    ONE_PLACE = r",\d$"
    TWO_PLACES = r",\d\d$"
    THREE_PLACES = r",\d{3}$"
    MORE_PLACES = r",\d{4,}$"


_PLACES = {Trait.ONE_PLACE, Trait.TWO_PLACES, Trait.THREE_PLACES, Trait.MORE_PLACES}


def could_be_lists(traits: set[Trait]) -> bool:
    return Trait.COMMA in traits and Trait.NO_LIST not in traits


def unlike_decimals(traits: set[Trait], has_plain_integers: bool) -> bool:
    """Programs pad all decimals or none, so 8,20 is out of place beside 8,2 or 8."""
    lengths = len(traits & _PLACES) + has_plain_integers
    return could_be_lists(traits) and Trait.PADDED in traits and lengths > 1


def unlike_thousands(traits: set[Trait]) -> bool:
    """Amounts that reach the millions hardly all start with three digits."""
    return could_be_lists(traits) and Trait.TWO_COMMAS in traits and Trait.SHORT_START not in traits
