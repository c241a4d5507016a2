"""Turns a file's dates and times into Unix seconds, and never guesses which number is the day."""

import re
import warnings
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from pathlib import Path

from dateutil import parser

from edge_runtime.config.errors import InputError
from edge_runtime.config.times import parse_moment
from edge_runtime.datafiles.cells import plain_number
from edge_runtime.sensing.stamps import device_time

DATE_ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC_DATE = re.compile(r"^ *(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?!\d)", re.MULTILINE)
_YEAR_LAST = re.compile(r"^ *(\d\d?)([-/.])(\d\d?)\2(\d{2,4})(?!\d)", re.MULTILINE)
_DOTTED_CLOCK = re.compile(r"(?<= )(\d\d?)\.(\d\d)\.(\d\d)$")
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{6})?")  # 20241231 or 20241231235900
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 to 2100, in days since _SPREADSHEET_START
_SPREADSHEET_START = datetime(1899, 12, 30)
_EARLIEST_UNIX = 1e8  # 1973: a smaller number is a count of something else


def is_numeric_time(cell: str, may_be_days: bool) -> bool:
    number = plain_number(cell.strip().replace(",", ".")) or 0
    is_days = may_be_days and _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]
    return number >= _EARLIEST_UNIX or is_days or bool(_COMPACT.fullmatch(cell))


class Clock:
    """Show it every time of a file with `survey`, call `settle`, and then `read` them."""

    def __init__(self, path: Path, order: str | None, zone: tzinfo | None) -> None:
        self._path, self._order, self._zone = path, order, zone
        self._evidence: dict[str, str] = {}  # a date for each order, or for "either"
        self._previous = float("-inf")

    def survey(self, texts: Iterable[str]) -> None:
        for first, mark, second, year in set(_YEAR_LAST.findall("\n".join(texts))):
            if int(second) > 12:
                order = "mdy"
            elif int(first) > 12 or mark == ".":  # nobody writes month.day.year
                order = "dmy"
            else:
                order = "either" if int(first) != int(second) else "same"
            date = mark.join((first, second, year))
            self._evidence[order] = min(date, self._evidence.get(order, date))

    def settle(self) -> None:
        found = self._evidence
        if self._order:
            return
        if "dmy" in found and "mdy" in found:
            raise InputError(
                f"{self._path} has dates with the day first ({found['dmy']}) and with the month "
                f"first ({found['mdy']}). Write them all one way, best as 2024-12-31."
            )
        if "either" in found and "dmy" not in found and "mdy" not in found:
            raise InputError(
                f"{self._path}: the date {found['either']} is ambiguous. Add `--dates dmy` if "
                "the day comes first, or `--dates mdy` if the month does."
            )
        self._order = "mdy" if "mdy" in found else "dmy"

    def read(self, text: str, line: int) -> float:
        try:
            moment = self._parse(text.strip())
            if not isinstance(moment, datetime):
                return moment
            if moment.tzinfo:
                return moment.timestamp()
            if self._zone:
                moment = moment.replace(tzinfo=self._zone)
            seconds = moment.timestamp()
            if seconds <= self._previous:  # perhaps the hour that repeats when summer time ends
                seconds = max(seconds, moment.replace(fold=1).timestamp())
            self._previous = seconds
            return seconds
        except (ValueError, OverflowError, OSError, parser.UnknownTimezoneWarning):
            raise InputError(
                f"{self._path}, line {line}: {text.strip()[:60]!r} is not a date and time. "
                "Write it as 2024-12-31 23:59:00, with an offset such as +01:00 for a zone."
            ) from None

    def rewind(self) -> None:
        self._previous = float("-inf")

    def _parse(self, text: str) -> datetime | float:
        if text[4:5] == "-" and text[13:14] != ".":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if (number := plain_number(text.replace(",", "."))) is not None:
            if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
                return _SPREADSHEET_START + timedelta(milliseconds=round(number * 86_400_000, -1))
            if _COMPACT.fullmatch(text):
                return parser.parse(text)
            if number < _EARLIEST_UNIX:
                raise ValueError(text)
            return device_time(number) or parse_moment(number)
        if date := _NUMERIC_DATE.match(text):
            rest = _DOTTED_CLOCK.sub(r"\1:\2:\3", text[date.end() :]).lstrip(", ")
            text = f"{_iso_date(date[1], date[3], date[4], self._order)} {rest}".rstrip()
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        return _parse_words(text)


@lru_cache(maxsize=64)
def _iso_date(first: str, second: str, third: str, order: str | None) -> str:
    if len(first) == 4 or order == "ymd":
        year, month, day = first, second, third
    elif order == "mdy":
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    start = datetime.strptime(year, "%y" if len(year) == 2 else "%Y")
    return start.replace(month=int(month), day=int(day)).date().isoformat()


def _parse_words(text: str) -> datetime:
    """The slow way, for month names and AM/PM."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        # dateutil takes "GMT+1" for one hour west, as POSIX does and no export does.
        moment = parser.parse(re.sub(r"(?:GMT|UTC)(?=[+-])", "", text), default=datetime.min)
    if moment.year == datetime.min.year:
        raise ValueError(text)
    return moment
