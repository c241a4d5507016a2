"""How files spell things. What a cell means to a sensor is the decoder's business."""

import re
import unicodedata

# Cells that stand for "nothing here". "none" and "unknown" are left out: both name real classes.
BLANKS = frozenset({"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "unavailable"})

NUMBER = re.compile(
    r"(?P<digits>[+-]?[.,]?\d(?:[\d.,]|[ '\u00a0\u202f]\d{3}(?!\d))*+(?:[eE][+-]?\d+)?)"
    r"\s*(?P<unit>[^\d\s:][^:]*)?"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:"  # the weekday
    r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)"
    r"|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)(?![\d.])"
    r"|\d{8}T\d{4}"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- /]{_MONTH}[- /,]+\d\d"
    rf"|{_MONTH} +\d\d?\w*,? \d\d)",
    re.IGNORECASE,
)
CLOCK = re.compile(r"(?i)\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?")
_OTHER = re.compile(r"1\d{9}(?:\d{3})*|20\d\d-[01]\d")  # Unix time, or a month
_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in BLANKS


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time, as opposed to a name."""
    cell = cell.strip()
    number = NUMBER.fullmatch(cell)
    if number and len(number["unit"] or "") <= 5 and "_" not in cell:
        return True
    return is_time(cell)


def is_name(cell: str) -> bool:
    return not is_blank(cell) and not is_value(cell)


def is_time(cell: str) -> bool:
    return bool(DATE.match(cell := cell.strip()) or CLOCK.fullmatch(cell) or _OTHER.fullmatch(cell))


def plain_number(text: str) -> float | None:
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def fold(text: str) -> str:
    """One spelling for words that differ only in case or in how Unicode composes them."""
    return unicodedata.normalize("NFKC", text).casefold()


def loose(name: str) -> str:
    """A name without its case, spaces and punctuation: "S1 Temp" is "s1_temp"."""
    return re.sub(r"[\W_]+", "", fold(name))


def as_text(text: str) -> str:
    """A cell that a spreadsheet shows and does not run as a formula."""
    if text.lstrip("' ").startswith(_FORMULA_STARTS) and plain_number(text) is None:
        return "'" + text
    return text


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell
