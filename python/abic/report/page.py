"""Builds the page, and writes each figure with its data. All text is escaped here."""

from __future__ import annotations

import base64
import csv
import html
import io
import math
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

from matplotlib.figure import Figure

from . import drawing, text
from .results import Results

# abic knows by this beginning that it may replace a page.
BEGINNING = '<!DOCTYPE html>\n<!-- Written by abic report. -->\n'
OPEN_ROWS = 25
MOST_ROWS = 1000
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}

Columns = Mapping[str, Iterable[Any]]


class Chart(NamedTuple):
    figure: Figure
    caption: str
    # The columns of its CSV file, made only if that is asked for.
    data: Callable[[], Columns]


def _escaped(words: object) -> str:
    return html.escape(text.printable(str(words)))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run it.
        is_formula = value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r"))
        return "'" + value if is_formula else value
    return "" if math.isnan(value) else str(value)


def _figure_html(name: str, number: int, chart: Chart) -> str:
    picture = io.BytesIO()
    chart.figure.savefig(picture, format="svg", metadata=UNDATED["svg"])
    return (
        f'<figure id="{name}"><img alt="{_escaped(chart.caption.split(". ")[0])}" '
        f'width="{round(108 * chart.figure.get_figwidth())}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}">'
        f"<figcaption><b>Figure {number}.</b> {_escaped(chart.caption)}</figcaption></figure>"
    )


def _notes_html(results: Results) -> str:
    notes = results.texts("notes") if "notes" in results else []
    items = "".join(f"<li>{_escaped(note)}</li>" for note in notes)
    return f'<div class="warning"><b>Notes</b><ul>{items}</ul></div>' if notes else ""


class Page:
    def __init__(self, title: str, results: Results) -> None:
        self._title = title
        self._results = results
        # HTML, or a function that draws a figure as HTML.
        self._parts: list[str | Callable[[], str]] = []
        self._headings: list[str] = []
        self._charts: dict[str, Chart] = {}

    def heading(self, words: str) -> None:
        self._headings.append(words)
        self._parts.append(f'<h2 id="part-{len(self._headings)}">{_escaped(words)}</h2>')

    def paragraph(self, words: str) -> None:
        self._parts.append(f"<p>{_escaped(words)}</p>")

    def findings(self, sentences: Iterable[str]) -> None:
        items = "".join(f"<li>{_escaped(sentence)}</li>" for sentence in sentences)
        self._parts.append(f'<ul class="findings">{items}</ul>')

    def note_omitted(self, shown: Sequence[int], names: Sequence[str], noun: str) -> None:
        if len(shown) < len(names):
            chosen = text.listed([names[position] for position in shown])
            self.paragraph(f"Of the {len(names):,} {noun}s, {chosen} "
                           f"{'is' if len(shown) == 1 else 'are'} drawn in detail. "
                           "abic report --target NAME draws another.")

    def table(self, caption: str, columns: Columns, texts: int = 1, folded: bool = False) -> None:
        """The first `texts` columns are set to the left. A long table starts folded."""
        def line(tag: str, cells: Iterable[Any]) -> str:
            return "<tr>" + "".join(
                f"<{tag}{' class=name' if i < texts else ''}>{_escaped(cell)}</{tag}>"
                for i, cell in enumerate(cells)
            ) + "</tr>"

        rows = list(zip(*columns.values()))
        if len(rows) > MOST_ROWS:
            caption += f" (the first {MOST_ROWS:,} of {len(rows):,}; the results file has all)"
        body = "\n".join(line("td", row) for row in rows[:MOST_ROWS])
        self._parts.append(
            f"<details{'' if folded or len(rows) > OPEN_ROWS else ' open'}>"
            f'<summary>{_escaped(caption)}</summary><div class="wide"><table>'
            f"<thead>{line('th', columns)}</thead><tbody>{body}</tbody></table></div></details>"
        )

    def figure(self, name: str, chart: Chart) -> None:
        """`name` is that of its files, and holds no user's text."""
        if not self._results.is_finished:
            chart.figure.text(0.003, 0.003, "unfinished run", color=drawing.RED, size=8,
                              va="bottom")
        self._charts[name] = chart
        self._parts.append(partial(_figure_html, name, len(self._charts), chart))

    def figures_for_editing(self) -> dict[str, Figure]:
        for chart in self._charts.values():
            drawing.allow_tex(chart.figure)
        return {name: chart.figure for name, chart in self._charts.items()}

    def write(self, folder: str, figure_format: str) -> None:
        """As page.html and, with a format, each figure and its data in figures/."""
        figures = Path(folder, "figures")
        figures.mkdir()
        with drawing.style():
            Path(folder, "page.html").write_text(self._html(), encoding="utf-8")
            for name, chart in self._charts.items() if figure_format else ():
                self._export(figures / name, chart, figure_format)

    def _export(self, stem: Path, chart: Chart, figure_format: str) -> None:
        # matplotlib hides the cause if the disk fills while it writes.
        picture = io.BytesIO()
        chart.figure.savefig(picture, format=figure_format, metadata=UNDATED[figure_format])
        Path(f"{stem}.{figure_format}").write_bytes(picture.getvalue())
        columns = chart.data()
        with open(f"{stem}.csv", "w", encoding="utf-8", newline="") as file:
            # Quotes keep a name whole in a spreadsheet that splits at semicolons or tabs.
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(map(_csv_cell, columns))
            writer.writerows(map(_csv_cell, row) for row in zip(*columns.values()))

    def _html(self) -> str:
        results = self._results
        if results["job"]:
            self.heading("The job")
            self._parts.append(f"<pre>{_escaped(results['job'])}</pre>")
        name = _escaped(Path(results.path).name)
        links = "".join(f'<a href="#part-{number}">{_escaped(words)}</a>'
                        for number, words in enumerate(self._headings, 1))
        warning = "" if results.is_finished else (
            '<p class="warning"><b>This run is unfinished.</b> The page shows its checkpoint '
            f"at {results.attributes['samples']:,} samples. To go on, give the same command again."
            "</p>"
        )
        style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
        head = (
            f'{BEGINNING}<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{name}: {self._title}</title><style>{style}</style></head><body>"
            f'<h1>{self._title}</h1><p class="source">{name}, written by abic '
            f"{_escaped(results.attributes.get('version', ''))}</p>{warning}<nav>{links}</nav>"
        )
        body = (part if isinstance(part, str) else part() for part in self._parts)
        return "\n".join([head, _notes_html(results), *body, "</body></html>\n"])


def joined(parts: Iterable[Columns]) -> Columns:
    """The rows of each part under those of the one before."""
    columns: dict[str, list[Any]] = {}
    for part in parts:
        for heading, cells in part.items():
            columns.setdefault(heading, []).extend(cells)
    return columns
