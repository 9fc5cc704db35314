"""Numbers and users' names, as they are written on the page and in figures."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import Iterable, Sequence

MISSING = "–"
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(SUPERSCRIPTS)


def number(value: float, form: str = ".4g") -> str:
    if not math.isfinite(value):
        return MISSING
    digits, _, exponent = format(value, form).partition("e")
    return digits.replace("-", "−") + (f"×{power_of_ten(int(exponent))}" if exponent else "")


def numbers(values: Iterable[float], form: str = ".4g") -> list[str]:
    return [number(value, form) for value in values]


def percent(share: float) -> str:
    return f"{100 * share:.1f}%" if math.isfinite(share) else MISSING


def estimate(value: float, error: float) -> str:
    """As "1.234 ± 0.056", rounded to the error's second digit."""
    if not (math.isfinite(value) and math.isfinite(error) and error > 1e-12 * abs(value)):
        return number(value, ".5g")
    last = math.floor(math.log10(error / 0.995)) - 1
    first = math.floor(math.log10(max(abs(value), error)))
    exponent = first if first < -4 or last > 0 else 0
    both = "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}".join(
        number(part / 10.0**exponent, f".{exponent - last}f") for part in (value, error)
    )
    return f"({both})×{power_of_ten(exponent)}" if exponent else both


def estimates(values: Iterable[float], errors: Iterable[float]) -> list[str]:
    return [estimate(value, error) for value, error in zip(values, errors)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(name: str) -> str:
    return f"“{name}”"


def listed(names: Sequence[str], most: int = 6) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def printable(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def width(text: str) -> float:
    """Roughly, in units of the font's size."""
    return sum(
        1.0 if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%"
        else 0.38 if letter in " .,:[]()-" else 0.6 if letter.islower() else 0.68
        for letter in text
    )


def label(name: str, room: float = 24) -> str:
    """On one line and within `room` font sizes. Names often differ at an end, so both stay."""
    text = " ".join(printable(name).split())
    if width(text) <= room:
        return text
    half = max(1, int(len(text) * (room - 1) / width(text) / 2))
    return text[:half] + "…" + text[-half:]
