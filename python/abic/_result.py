"""What the functions return."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from . import _core
from ._columns import value_of
from ._errors import InputError, RunError
from ._listener import Listener
from ._paths import Path, StoredFile, encoded_path, output_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .report.page import Page

FIGURE_FORMATS = ("pdf", "png")


class Result:
    """The result of a command, or a problem.

    Each key of the command's JSON, and each table that only its results file has, is an attribute
    and an item: result.rows is result["rows"]. A list of records is Columns, a list of numbers a
    read-only NumPy array, and a list of texts a list. Printing a result shows its summary.

    `command` is "adjust", "study", "average", "closure", "import" or "export". `finished` is False
    for a checkpoint. `job` is the job as TOML.
    """

    def __init__(self, native: _core.Result, file: StoredFile | None, is_loaded: bool) -> None:
        self.command = native.command
        self.finished = native.is_finished
        self.job = native.job_text()
        self._version = native.version()
        self._document = native.document()
        self._inputs = native.inputs()
        # Only a result that this process computed has it. Any other is saved by copying its file.
        self._native = None if is_loaded else native
        self._file = file
        self._nodes: dict[str, _core.Node] = self._document.members() or {}
        self._has_all_nodes = is_loaded
        self._values: dict[str, Any] = {}

    def keys(self) -> list[str]:
        return list(self._all_nodes())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: str) -> bool:
        return key in self._nodes or key in self._all_nodes()

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        if key not in self._values:
            self._values[key] = value_of(self._nodes[key])
        return self._values[key]

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        if key not in self:
            raise AttributeError(f'the result has no "{key}"; it has {", ".join(self.keys())}')
        return self[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._nodes]

    def __repr__(self) -> str:
        summary = _core.summary(self.command, self._document).rstrip("\n")
        return summary if self.finished else f"This run is unfinished.\n{summary}"

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(repr(self))}</pre>'

    def __getstate__(self) -> dict[str, Any]:
        self._all_nodes()
        return {**vars(self), "_native": None, "_values": {}}

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json: plain lists and dicts, with None for NaN."""
        with Listener() as listener:
            text = _core.json(self._document, listener)
        # The hook lets Ctrl-C through.
        return json.loads(text, object_hook=lambda record: record)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes the file that the command's --output would be.

        Without `overwrite` it replaces only what the command would. It never replaces an input.
        """
        self._refuse_export()
        output = output_of(path, overwrite)
        with Listener() as listener:
            if self._native is None:
                _core.copy(self.command, self._stored_path(), output, self._inputs)
            else:
                self._native.save(output, listener)
                self._file = StoredFile.now(path)
        listener.raise_note(self)

    def report(self, path: Path, *, figures: Path | None = None, format: str = "pdf",
               target: str | None = None, overwrite: bool = False) -> None:
        """Writes the web page of `abic report`.

        `figures` is a folder that also gets each figure, as "pdf" or "png", with its data as CSV.
        `target` names the target or observable to draw in detail, in place of the first few.
        """
        if not isinstance(format, str) or format.lower() not in FIGURE_FORMATS:
            raise InputError("format", 'must be "pdf" or "png"')
        folder = None if figures is None else encoded_path(figures, "figures")

        def draw_into(scratch: bytes) -> None:
            page = self._page(target)
            try:
                page.write(os.fsdecode(scratch), format.lower() if folder else "")
            except OSError as cause:
                name = os.fsdecode(path)
                raise RunError(f"{name}: cannot be written: {cause.strerror}") from cause

        inputs = [*self._inputs, *([self._file.path] if self._file else [])]
        _core.write_report(output_of(path, overwrite), folder, inputs, draw_into)

    def figures(self, target: str | None = None) -> dict[str, Figure]:
        """New matplotlib figures, by their names in the report, to relabel and to save.

        pyplot does not know them, so they need no closing.
        """
        return self._page(target).figures_for_editing()

    def _page(self, target: str | None) -> Page:
        self._refuse_export()
        if self.command == "import":
            raise InputError("", "a problem has no report; adjust it first")
        from .report import pages, results

        attributes = {"command": self.command, "version": self._version, "finished": self.finished}
        if "samples" in self:
            attributes["samples"] = self["samples"]
        name = os.fsdecode(self._file.path) if self._file else "A result in Python"
        members: dict[str, Any] = {**self._all_nodes(), "job": self.job}
        try:
            return pages.page_of(results.in_memory(members, attributes, name, target or ""))
        except results.InputError as cause:
            raise InputError(name, str(cause)) from None

    def _all_nodes(self) -> dict[str, _core.Node]:
        if not self._has_all_nodes and self._native is not None:
            with Listener() as listener:
                self._nodes.update(self._native.compute_rest(listener).members() or {})
            self._has_all_nodes = True
        return self._nodes

    def _stored_path(self) -> bytes:
        if self._file is None:
            raise InputError("", "a pickle has a result's values, but not all that its file holds; "
                             "save the result before it is pickled, or give output=")
        return self._file.unchanged_path()

    def _refuse_export(self) -> None:
        if self.command == "export":
            raise InputError("", "an export has no results file or report of its own")

    def _adjustment_file(self, spare: str) -> Path:
        """The results file. If there is none as it was written, one is written as `spare`."""
        if self.command != "adjust":
            raise InputError("source", f"is a result of {self.command}, and not of adjust")
        if self._native is None or (self._file and self._file == StoredFile.now(self._file.path)):
            return self._stored_path()
        with Listener() as listener:
            self._native.save(output_of(spare, False), listener)
        return spare

    def _as_first_result(self, keys: Iterable[str], place: str) -> dict[str, Any]:
        if self.command != "average":
            raise InputError(place, f"is a result of {self.command}, and not of average")
        return {key: self[key] for key in keys if key in self._nodes}

    def _as_problem(self, place: str) -> _core.JobValue:
        if self.command != "import":
            hint = '; for a number of it, write {"result": ..., "observable": ...}'
            raise InputError(place, f"is a result of {self.command}, and not a problem"
                             + (hint if self.command == "average" else ""))
        if self._native is None:
            return _core.JobValue.text(self._stored_path(), place)
        return _core.JobValue.problem(self._native, place)
