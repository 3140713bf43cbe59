"""A spreadsheet's value as its cell shows it. openpyxl gives the format but does not apply it."""

import re
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext

# Quoted text, an escape, padding, a [tag], a run of digits or of one date letter, or any other character.
_TOKEN = re.compile(r'(?i)"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|[#0][#0,]*(?:\.[#0]+)?|([ymdhs])\1*|.')
_DIGITS = re.compile(r"([#0,]*[#0])(?:\.([#0]+))?")
# Excel shows these two in the order of the reader's own country, so no spelling is the file's.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}


def shown(value: object, code: str) -> str:
    """Raises ValueError for formats beyond the everyday ones, such as fractions, eras and conditions."""
    if isinstance(value, bool):
        return str(value).upper()
    sections = _LOCAL_DATES.get(code, code).split(";")
    if isinstance(value, int | float):
        section = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
        return "-" * (value < 0 and not section) + _number(abs(value), _tokens(sections[section]))
    if isinstance(value, date | time):
        return _moment(value, _tokens(sections[0]))
    raise ValueError(code)


def _tokens(section: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(section)]


def _number(value: float, tokens: list[str]) -> str:
    number = Decimal(f"{value:.15g}") * 100 ** tokens.count("%")  # Excel keeps 15 digits
    if sum(token[0] in "#0" for token in tokens) > 1:
        raise ValueError(tokens)

    def spell(token: str) -> str:
        if token.lower() in ("general", "@"):
            return f"{number:f}"
        if not (digits := _DIGITS.fullmatch(token)):
            return _literal(token)
        whole, places = digits[1], digits[2] or ""
        with localcontext(rounding=ROUND_HALF_UP):
            left, _, right = f"{number:{',' * (',' in whole)}.{len(places)}f}".partition(".")
        right = right.rstrip("0").ljust(places.count("0"), "0")
        return left.lstrip("0").zfill(whole.count("0")) + "." * bool(places) + right

    return "".join(map(spell, tokens))


def _moment(value: date | time, tokens: list[str]) -> str:
    at = datetime.combine(date(1899, 12, 31), value) if isinstance(value, time) else value
    at = at if isinstance(at, datetime) else datetime.combine(at, time())
    lowered = [token.lower() for token in tokens]
    hour = (at.hour - 1) % 12 + 1 if "am/pm" in lowered else at.hour
    fields = {"yyyy": str(at.year), "yy": f"{at:%y}", "mmm": f"{at:%b}", "mmmm": f"{at:%B}"}
    fields |= {"ddd": f"{at:%a}", "dddd": f"{at:%A}", "am/pm": "AM" if at.hour < 12 else "PM"}
    letters = "".join(token[0] if token[0] in "ymdhs" else " " for token in lowered)
    parts = []
    for index, token in enumerate(lowered):
        minutes = letters[:index].rstrip().endswith("h") or letters[index + 1 :].lstrip().startswith("s")
        numbers = {"m": at.minute if minutes else at.month, "d": at.day, "h": hour, "s": at.second}
        if token[0] in numbers and len(token) <= 2:
            parts.append(str(numbers[token[0]]).zfill(len(token)))
        else:
            parts.append(fields.get(token) or _literal(tokens[index]))
    return "".join(parts)


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    if token[0] in "_*" or re.fullmatch(r"(?i)\[(?:[a-z]{3,}|color ?\d+)]", token):  # padding and colours
        return ""
    if currency := re.fullmatch(r"\[\$([^-]*)(?:-(?!F[48]00)\w+)?]", token):
        return currency[1]
    if re.match(r"[\[?#0-9A-Za-z]", token):
        raise ValueError(token)
    return token
