"""Write CSV that a spreadsheet opens as it was meant, with users' text left as text."""

import csv
import re
from collections.abc import Iterable
from types import SimpleNamespace

ENCODING = "utf-8-sig"
"""Without the byte-order mark, Excel does not take a file for UTF-8."""
LINE_END = "\r\n"
_FORMATTER = csv.writer(SimpleNamespace(write=str), lineterminator=LINE_END)
"""Its `writerow` returns what its file's `write` does, which here is the line itself."""
_FORMULA_STARTS = ("=", "+", "-", "@")
_TAKEN_FOR_A_VALUE = re.compile(
    r"[\d(.$¥].*|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\W?\d+|true|false", re.IGNORECASE | re.DOTALL
)
"""Text that a spreadsheet may turn into a number, a date or a truth value."""
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d+)?", re.ASCII)
"""A number that a spreadsheet shows as it was written: no leading zero, and too short for scientific notation."""


def join_cells(cells: Iterable[object]) -> str:
    """Return cells as part of a CSV line, quoted where need be."""
    return _FORMATTER.writerow(cells).removesuffix(LINE_END)


def without_formula(text: str) -> str:
    """Keep a spreadsheet from running text such as =1+1, and drop NUL, which Python 3.10 cannot write as CSV."""
    text = text.replace("\0", "")
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text


def as_text(text: str) -> str:
    """Do as `without_formula` does and, by a tab at the end, keep 007 from becoming 7 and 3-12 a date."""
    text = without_formula(text)
    return f"{text}\t" if _TAKEN_FOR_A_VALUE.fullmatch(text) else text


def as_text_or_number(text: str) -> str:
    """Do as `as_text` does, but leave a plain number as a number."""
    return text if _PLAIN_NUMBER.fullmatch(text) else as_text(text)
