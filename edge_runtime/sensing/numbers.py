"""Numbers as devices and people write them. The whole text must be the number, never a prefix."""

import re

from edge_runtime.config.records import Rejected

MAX_NUMBER_LENGTH = 400  # the largest double, written out in full, with a unit

# Only known units may follow a number: "3 March", "5k" and "0x1F" are not 3, 5 and 0.
_SCALED_UNITS = "v|a|w|wh|va|vah|var|varh|ah|j|pa|bar|hz|m|g|l|s|ohm|ω|b|bit|bps|sv|bq|mol|lx|cal"
_PLAIN_UNITS = (
    r"%|‰|[°º] ?[cfk]?|deg ?[cf]?|degrees?|celsius|fahrenheit|kelvin|[cf]|(?-i:K)|% ?rh|rh|r\.h\."
    "|ppm|ppb|ppt|lux|lm|cd|db[mai]?|rpm|bpm|psi|atm|torr|mmhg|inhg|[mc]mh2o|ph|ntu|aqi|iaq|uvi?"
    "|in|ft|yd|mi|mph|kph|kmh|kn|kts?|knots?|gal|gpm|lpm|cfm|lbs?|oz|t|btu|hp|cpm|nm|vac|vdc|pcs"
    "|sec|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|volts?|amps?|watts?|percent|bytes?|[kmg]ib"
    "|lit(?:er|re)s?|met(?:er|re)s?|[€$£¢]|eur|usd|gbp|ct"
)
_ONE_UNIT = rf"(?:[µμumcdhkg]?(?:{_SCALED_UNITS})|{_PLAIN_UNITS})(?:\^?[23]|[²³])?"
_UNIT = re.compile(rf"{_ONE_UNIT}(?:[/·*]{_ONE_UNIT}){{0,2}}", re.IGNORECASE)
_SINGLE_CHARACTER_UNITS = str.maketrans({"℃": "°C", "℉": "°F", "\N{MINUS SIGN}": "-"})

_PARTS = re.compile(r"([+-]?)([0-9.,'\u00a0\u202f]*[0-9]\.?)([eE][+-]?[0-9]+)?\s*(.*)", re.DOTALL)
_PLAIN = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_DECIMAL_COMMA = re.compile(r"[0-9]*,[0-9]+")
# Groups of a comma or dot need the other mark after them: "255,128,100" is a colour.
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+(?=\.)|(?:\.[0-9]{3})+(?=,)|(?:['\u00a0\u202f][0-9]{3})+)"
    r"(?:[.,]([0-9]+))?"
)


def parse_number(text: str) -> float | Rejected | None:
    """The number in stripped text, why it is ambiguous, or None if this is no number."""
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    if not text.isascii():
        text = text.translate(_SINGLE_CHARACTER_UNITS)
    parts = _PARTS.fullmatch(text)
    if not parts:
        return None
    sign, digits, exponent, unit = parts.groups("")
    if unit == "N" and text[-2].isspace():
        unit = ""  # newtons; joined to the digits, N is how meter readers mark an unread digit
    if unit and not _UNIT.fullmatch(unit):
        return None
    if not _PLAIN.fullmatch(digits):
        if _AMBIGUOUS.fullmatch(digits):
            decimal, whole = digits.replace(",", "."), digits.replace(",", "")
            return Rejected(f"{text!r} could mean {sign}{decimal} or {sign}{whole}")
        if _DECIMAL_COMMA.fullmatch(digits):
            digits = digits.replace(",", ".")
        elif grouped := _GROUPED.fullmatch(digits):
            digits = re.sub("[^0-9]", "", digits)
            point = len(digits) - len(grouped[1] or "")
            digits = f"{digits[:point]}.{digits[point:]}"
        else:
            return None
    return float(sign + digits + exponent)
