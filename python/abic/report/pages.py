"""Chooses the page for a kind of results."""

from . import adjustment, averaging, closure, drawing, study
from .page import Page
from .results import Results

KINDS = {"study": study, "adjust": adjustment, "average": averaging, "closure": closure}


def page_of(results: Results) -> Page:
    kind = KINDS[results.attributes["command"]]
    page = Page(kind.TITLE, results)
    with drawing.style():
        kind.describe(results, page)
    return page
