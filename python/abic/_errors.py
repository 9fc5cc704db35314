"""What abic raises and warns of. The extension turns its own exceptions into these."""

from __future__ import annotations

from typing import Any

# The library's messages name the command's options.
KEYWORDS = {" --overwrite": " overwrite=True", " --output": " output=", " --problem": " problem=",
            "--keep-samples ": "keep_samples=True "}


class InputError(ValueError):
    """Something that you can mend: a key, an array or a file.

    `place` is a file with its line or dataset, or an entry such as job["model"][0], and may be
    empty. `cause` says what is wrong there.
    """

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(place, cause)
        self.place = place
        self.cause = cause

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, self.cause) if part)


class RunError(RuntimeError):
    """The machine or a library failed, as with a full disk."""


class AbicWarning(UserWarning):
    """A note on a result.

    Where warnings are errors the work still goes to its end. The first note is then raised, with
    what the call would have returned in `result`.
    """

    result: Any = None


def with_keywords(message: str) -> str:
    for option, keyword in KEYWORDS.items():
        message = message.replace(option, keyword)
    return message


def input_error(place: str, cause: str) -> InputError:
    return InputError(place, with_keywords(cause))


def interruption(message: str) -> KeyboardInterrupt:
    return KeyboardInterrupt(with_keywords(message))
