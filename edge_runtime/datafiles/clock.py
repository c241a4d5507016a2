"""Turns a file's dates and times into Unix seconds, and never guesses which number is the day."""

import math
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from dateutil import parser, tz

from edge_runtime.config.errors import InputError
from edge_runtime.config.times import parse_moment
from edge_runtime.datafiles.cells import plain_number
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.sensing.stamps import device_time

DATE_ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?!\d)")
_SHORT_DATE = re.compile(r"^ *(\d\d?[-/.]\d\d?[-/.]\d{2,4})(?!\d)", re.MULTILINE)
# 10, 10.30, 10h30 or 10.30.59. After a date without dots, 0.41 may be a fraction of the day.
_ODD_CLOCK = re.compile(r"(?:(?<=\.\d{4} )|(?<= )(?!0\.\d\d$))(\d\d?)(?:[.h](\d\d))?(?:\.(\d\d))?$")
_FILLER = re.compile(r"[ T](?:0?0:00(?::00)?|12:00:00 AM)(?= \d)| (?:12/30/1899|1899-12-30)")
_END_OF_DAY = re.compile(r"(?<=[ T])24(?=:00(:00([.,]0+)?)?(?![\d:.]))")
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")  # 20241231, or 202412312359
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 to 2100, in days since _SPREADSHEET_START
_SPREADSHEET_START = datetime(1899, 12, 30)
_EARLIEST_UNIX = 1e8  # 1973: a smaller number is a count of something else
_STATED_OFFSET = re.compile(r"(?i)(?:GMT|UTC|\(|zone|offset)\W*?([+-])([01]?\d)(?::?([0-5]\d))?\b")
_AREA = r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[\w/-]+"
_ABBREVIATION = r"(?<=[ ,(\[_])(?!L)(?:[A-Z]{1,2}[SD]T|[CEW]ET|MES?Z)(?=[)\]]|$)"
_STATED_ZONE = re.compile(rf"(?m){_AREA}|(?i:(?<![a-z])(?:UTC|GMT)|UTC$)|{_ABBREVIATION}")
_NAMED_ZONE = re.compile(rf" ?\[?({_AREA})\]?$|(?<=[+-]\d{{4}}) \(.*\)$")


def is_numeric_time(cell: str, may_be_days: bool) -> bool:
    number = plain_number(cell.strip().replace(",", ".")) or 0
    is_days = may_be_days and _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]
    return number >= _EARLIEST_UNIX or is_days or bool(_COMPACT.fullmatch(cell))


class Clock:
    """Show it every time of a file with `survey`, call `settle`, and then `read` them.

    `caption` is what the file says of its times, which may be their zone.
    """

    def __init__(self, path: Path, options: FileOptions, caption: str) -> None:
        self._path, self._order, self._zone = path, options.dates or "", options.zone
        self._dates: set[str] = set()
        self._previous: dict[Hashable, float] = {}  # each series' last time
        self._is_reversed = False  # newest first
        self.stated_zone = self._find_zone(caption)
        self._zone = self.stated_zone or self._zone

    def survey(self, texts: Iterable[str]) -> None:
        self._dates.update(_SHORT_DATE.findall("\n".join(texts)))

    def settle(self, sample: Iterable[tuple[int, str]] = ()) -> None:
        """A sample of lines and their times shows whether the newest come first."""
        self._order = self._order or self._date_order()
        times = [self.read(text, line, line) for line, text in sample]
        self._is_reversed = sum((b < a) - (b > a) for a, b in pairwise(times)) > 0

    def _date_order(self) -> str:
        """The order that fits every date. 13/03/24 and 14/03/24 are two days, not two years."""
        dates = {date: re.split("[-/.]", date) for date in sorted(self._dates)}
        misfits = {o: [date for date in dates if not _fits(dates[date], o)] for o in DATE_ORDERS}
        fitting = [order for order in DATE_ORDERS if not misfits[order]]
        if not fitting:
            raise InputError(
                f"{self._path} has dates with the day first ({misfits['mdy'][0]}) and with the "
                f"month first ({misfits['dmy'][0]}). Write them all one way, best as 2024-12-31."
            )
        months = {o: len({(p[o.index("y")], p[1]) for p in dates.values()}) for o in fitting}
        best = [order for order in fitting if months[order] == min(months.values())]
        if best == ["ymd"]:  # 13/03/21 and 13/03/22 may well be two years
            best = ["ymd", *fitting]
        for date, parts in dates.items():
            readings = {tuple(int(parts[order.index(part)]) for part in "ymd") for order in best}
            if len(readings) > 1 and not ("." in date and best[0] == "dmy"):
                raise InputError(
                    f"{self._path}: the date {date} is ambiguous. Add `--dates dmy` if the day "
                    "comes first, `mdy` for the month, or `ymd` for the year."
                )
        return best[0]

    def read(self, text: str, line: int, series: Hashable) -> float:
        """`series` is any key that is new for each series in each pass over the file."""
        try:
            moment = self._parse(text.strip())
            if not isinstance(moment, datetime):
                return moment
            if moment.tzinfo:
                return moment.timestamp()
            if self._zone:
                moment = moment.replace(tzinfo=self._zone)
            # An hour repeats when summer time ends. Take the pass that keeps the series in order.
            seconds = (moment.replace(fold=1) if self._is_reversed else moment).timestamp()
            previous = self._previous.get(series, math.nan)
            if seconds >= previous if self._is_reversed else seconds <= previous:
                seconds = moment.replace(fold=not self._is_reversed).timestamp()
            self._previous[series] = seconds
            return seconds
        except InputError:
            raise
        except (ValueError, OverflowError, OSError):
            raise InputError(
                f"{self._path}, line {line}: {text.strip()[:60]!r} is not a date and time. "
                "Write it as 2024-12-31 23:59:00, with an offset such as +01:00 for a zone."
            ) from None

    def _find_zone(self, caption: str) -> tzinfo | None:
        if offset := _STATED_OFFSET.search(caption):
            minutes = int(offset[2]) * 60 + int(offset[3] or 0)
            return timezone(timedelta(minutes=int(f"{offset[1]}{minutes}")))
        name = next(iter(_STATED_ZONE.findall(caption)), "")
        return tz.gettz(name) if "/" in name else self._abbreviated(name.upper())

    def _abbreviated(self, name: str | None, offset: int | None = None) -> tzinfo | None:
        """CST is in Chicago and in China, so an abbreviation must be one of the user's zone."""
        if offset is not None or name in ("UTC", "GMT"):
            return timezone(timedelta(seconds=offset or 0))
        for month in (1, 7):
            moment = datetime.now(UTC).replace(month=month, day=15).astimezone(self._zone)
            if name and moment.tzname() == {"MEZ": "CET", "MESZ": "CEST"}.get(name, name):
                return timezone(moment.utcoffset() or timedelta(), name)
        if name:
            raise InputError(f"{self._path}: which zone is {name}? Add --timezone AREA/CITY.")
        return None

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
        text = _FILLER.sub("", text)  # the midnight of a date column, the 1899 of a time column
        if date := _NUMERIC_DATE.match(text):
            rest = _ODD_CLOCK.sub(lambda clock: ":".join(clock.groups("00")), text)[date.end() :]
            text = f"{_iso_date(date.group(1, 3, 4), self._order)} {rest.lstrip(', ')}".rstrip()
            if re.match(r" (\d{3}$|\d+[.,]\d)", rest):  # a fraction of an hour, or of a day?
                raise ValueError(text)
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        # The slow way, for month names, AM and PM, zones' names, and 24:00.
        text, days = _END_OF_DAY.subn("00", text)
        text, area, *_ = *_NAMED_ZONE.split(text), ""
        # dateutil takes "GMT+1" for one hour west, as POSIX does and no export does.
        text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)
        moment = parser.parse(text, default=datetime.min, tzinfos=self._abbreviated)
        if moment.year == datetime.min.year or len(_NUMERIC_DATE.findall(text)) > 1:
            raise ValueError(text)  # or a line was torn, and the next was written onto it
        zone = moment.tzinfo or (tz.gettz(area) if area else None)
        return moment.replace(tzinfo=zone) + timedelta(days)


def _fits(parts: list[str], order: str) -> bool:
    year, month, day = (parts[order.index(part)] for part in "ymd")
    return len(year) > 1 and 0 < int(month) <= 12 and (order != "ymd" or 0 < int(day) <= 31)


@lru_cache(maxsize=64)
def _iso_date(parts: tuple[str, ...], order: str) -> str:
    order = "ymd" if len(parts[0]) == 4 else order
    year, month, day = (parts[order.index(part)] for part in "ymd")
    start = datetime.strptime(year, "%y" if len(year) == 2 else "%Y")
    return start.replace(month=int(month), day=int(day)).date().isoformat()
