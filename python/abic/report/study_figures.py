"""The figures of a study. The numbers in the docstrings are those of the paper's figures."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import drawing, text
from .drawing import BLUE, GREY, INK, PALE, RED
from .page import Chart, Columns, joined
from .results import Array, Group, Results, smallest

ERROR_PANELS = 20
THETA_PANELS = 12


def unit_of_u(results: Results, target: int) -> tuple[float, str]:
    """v, unless the target does not depend on the parameters at all."""
    v = results["reference_variance"][target]
    return (v, "u / v") if v > 0 else (1, "u")


def _row_data(results: Results, target: int, chosen: Sequence[int] | slice) -> Columns:
    rows = results["rows"]
    keys = ["name", "q", "mean_abic", "mean_abic_se", "abic_above_best", "abic_above_best_se"]
    by_target = ["u", "u_se", "u_conditional", "u_conditional_se", "coverage95"]
    return {
        **{key: rows[key][chosen] for key in keys},
        **{key: rows[key][chosen, target] for key in by_target},
        "v": np.full(len(rows["name"]), results["reference_variance"][target])[chosen],
    }


def models(results: Results, target: int) -> Chart:
    rows, (unit, ratio) = results["rows"], unit_of_u(results, target)
    y = drawing.places(rows["name"])
    figure, (abic, u, coverage) = drawing.list_panels(
        rows["name"], "model", ["mean ABIC above the lowest", ratio, "coverage (%)"], pitch=0.22)
    drawing.points(abic, rows["abic_above_best"], y, xerr=rows["abic_above_best_se"], color=INK)
    entries = [
        (drawing.points(u, rows[key][:, target] / unit, y + offset, style, markersize=3.5,
                        xerr=rows[key + "_se"][:, target] / unit), name)
        for key, name, style, offset in [("u", "u of the samples", 0, -0.17),
                                         ("u_conditional", "conditional u", 1, 0.17)]
    ]
    ratios = rows["u_conditional"][:, target] / unit
    if ratios.max() > 10:
        drawing.log_scale(u, "x", ratios)
    drawing.points(coverage, 100 * rows["coverage95"][:, target], y, color=INK)
    u.axvline(results["reference_variance"][target] / unit, color=GREY, linestyle="--", lw=1)
    entries.append((coverage.axvline(95, color=GREY, linestyle="--", lw=1), "ideal"))
    drawing.legend(figure, entries)
    return Chart(figure, "The models side by side. Bars are standard errors, and the conditional "
                 "u estimates the same as u with less noise. Coverage is how often a model's own "
                 "95% interval holds the truth.", lambda: _row_data(results, target, slice(None)))


def variance_by_target(results: Results) -> Chart:
    rows, targets, v = results["rows"], results["target_names"], results["reference_variance"]
    ratios = rows["u_conditional"] / np.where(v > 0, v, np.nan)
    largest = max(1.01, np.nan_to_num(ratios).max())
    figure = drawing.table_map(ratios, rows["name"], "model", targets, "conditional u / v",
                               cmap="viridis_r", vmin=1, vmax=min(largest, 3))
    return Chart(
        figure,
        "The variance of each target's error under each model. The ideal is 1."
        + (" The darkest colour stands for 3 or more." if largest > 3 else ""),
        lambda: {"model": np.repeat(rows["name"], len(v)), "target": np.tile(targets, len(ratios)),
                 "u_conditional": rows["u_conditional"].ravel(), "v": np.tile(v, len(ratios))})


def _histogram_data(histograms: Group, place: tuple[int, ...], **labels: str) -> Columns:
    edges = [-np.inf, *histograms["edges"][place], np.inf]
    counts = [histograms["below"][place], *histograms["counts"][place], histograms["above"][place]]
    return {**{key: [name] * len(counts) for key, name in labels.items()},
            "above": edges[:-1], "up_to": edges[1:], "count": counts}


def _small_panels(count: int, x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    columns = min(4, count) if count not in (5, 6, 9) else 3
    figure, grid = drawing.panels(count, columns, 1.25 if count > 2 else 2.2, top=0.6, left=0.8,
                                  width=drawing.WIDTH if count > 1 else 5.5, gap=(0.5, 0.62))
    for position, axes in enumerate(grid):
        axes.set(xlabel=x_label if position >= count - columns else "",
                 ylabel="" if position % columns else y_label)
    return figure, grid


def _corner(axes: Axes, words: str) -> None:
    axes.text(1, 1, words, transform=axes.transAxes, ha="right", va="top", size=8, color="#555")


def error_histograms(results: Results, target: int) -> Chart:
    """Figures 3 to 5, 9 and 10."""
    rows, histograms = results["rows"], results["histograms"]["error"]
    unit, ratio = unit_of_u(results, target)
    chosen = smallest(np.nan_to_num(rows["mean_abic"], nan=-np.inf), ERROR_PANELS)
    figure, grid = _small_panels(len(chosen), "error of the target (%)", "density (per %)")
    sd = 100 * np.sqrt(unit)
    x = np.linspace(-5 * sd, 5 * sd, 121)
    gaussian = np.exp(-0.5 * (x / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
    for axes, row in zip(grid, chosen):
        edges = 100 * histograms["edges"][row, target]
        density = histograms["counts"][row, target] / results.attributes["samples"] / np.diff(edges)
        entries = [(axes.fill_between(edges, [*density, 0], step="post", color=PALE, lw=0),
                    "samples")]
        if results["reference_variance"][target] > 0:
            entries.append((axes.plot(x, gaussian, color=INK, lw=1)[0], "Gaussian of variance v"))
        reach = 4.5 * max(1.2 * sd, np.nan_to_num(100 * np.sqrt(rows["u"][row, target])))
        axes.set(xlim=(-reach, reach), ylim=(0, 1.25 * max(gaussian.max(), 0.85 * density.max())))
        drawing.title(axes, rows["name"][row])
        u = text.number(rows["u"][row, target] / unit, ".2f")
        _corner(axes, f"{ratio.replace(' ', '')} {u}")
    drawing.legend(figure, entries)
    return Chart(
        figure,
        "The error of the adjusted target, over the Gaussian that the true method covariance "
        "gives." + (f" These are the {len(chosen)} models of lowest mean ABIC, or of none."
                    if len(chosen) < len(rows["name"]) else ""),
        lambda: joined(_histogram_data(histograms, (row, target), model=name)
                       for row, name in enumerate(rows["name"])))


def _shared_panels(results: Results, terms: list[tuple[int, int]]) -> list[int]:
    """The models take turns, each with its largest θ first. It gives positions in `terms`."""
    places: dict[int, list[int]] = {}
    for place in sorted(range(len(terms)), key=lambda i: -results["rows"]["mean_theta"][terms[i]]):
        places.setdefault(terms[place][0], []).append(place)
    turns = []
    labels = {row: list(results["fits"]["theta_labels"][row, :len(own)])
              for row, own in places.items()}
    for row, own in places.items():
        # The largest of a series of ranks has the terms of the others, which therefore wait.
        waits = labels[row][0] == "mode 1" and any(
            len(other) > len(own) and other[:len(own)] == labels[row] for other in labels.values())
        turns += [(waits, turn, place) for turn, place in enumerate(own)]
    return sorted(place for _, _, place in sorted(turns)[:THETA_PANELS])


def theta_histograms(results: Results, terms: list[tuple[int, int]]) -> Chart:
    """Figure 8. There is a histogram for each of `terms`, which are a row and a position in θ."""
    rows, histograms = results["rows"], results["histograms"]["theta"]
    labels, samples = results["fits"]["theta_labels"], results.attributes["samples"]
    q = np.array([rows["q"][row] for row, _ in terms])
    chosen = _shared_panels(results, terms)
    figure, grid = _small_panels(len(chosen), "θ", "samples in the bin (%)")
    for axes, place in zip(grid, chosen):
        row, k = terms[place]
        edges, shares = histograms["edges"][place], 100 * histograms["counts"][place] / samples
        bars = axes.fill_between(edges, [*shares, 0], step="post", color=PALE, lw=0)
        mean = axes.axvline(rows["mean_theta"][row, k], ymax=0.72, color=RED, lw=1.2)
        axes.set(xlim=(0, edges[-1]), ylim=(0, 1.35 * shares.max() or 1))
        drawing.title(axes, rows["name"][row] + (f": {labels[row, k]}" if q[place] > 1 else ""))
        _corner(axes, f"{text.percent(histograms['below'][place] / samples)} at zero\n"
                      f"{text.percent(histograms['above'][place] / samples)} beyond")
    drawing.legend(figure, [(bars, "samples with θ > 0"), (mean, "mean of all samples")])
    return Chart(
        figure,
        "The fitted θ = p². A fit that ends at zero finds no method error of that kind."
        + (f" These are {len(chosen)} of the {len(terms):,}: the largest of each model."
           if len(chosen) < len(terms) else ""),
        lambda: joined(_histogram_data(histograms, (place,), model=rows["name"][term[0]],
                                       term=labels[term]) for place, term in enumerate(terms)))


def _two_axes(x: Array, abic: Array, u: Array, ratio: str, symbol: str,
              errors: tuple[Array, Array] | None = None) -> tuple[Figure, Axes]:
    """The mean ABIC on the left and u on the right, each with its minimum marked."""
    figure, (left,) = drawing.panels(1, 1, 2.5, width=6.2, left=0.85, right=0.8, top=0.45)
    right = left.twinx()
    right.spines["right"].set_visible(True)
    entries = []
    for style, (axes, y, name) in enumerate([(left, abic, "mean ABIC"), (right, u, ratio)]):
        colour, lowest = drawing.COLOURS[style], np.argmin(y)
        curve = drawing.points(axes, x, y, style, linestyle=["-", "--"][style],
                               yerr=errors and errors[style], markersize=4.5 if errors else 0)
        axes.annotate("", (x[lowest], y[lowest]), (0, [30, -24][style]),
                      textcoords="offset points",
                      arrowprops={"arrowstyle": "-|>", "color": colour, "shrinkB": 4})
        axes.set_ylabel(name.replace("u / v", "u / v: error variance over the ideal"), color=colour)
        axes.tick_params(axis="y", colors=colour)
        axes.margins(y=0.17)
        drawing.plain_ticks(axes.yaxis, 6)
        entries.append((curve, f"{name}: lowest at {symbol} = {text.number(x[lowest], '.3g')}"))
    drawing.legend(figure, entries)
    return figure, left


def scan(results: Results, position: int, target: int) -> Chart:
    """Figures 11 and 12."""
    scans, (unit, ratio) = results["scans"], unit_of_u(results, target)
    real = np.isfinite(scans["theta"][position])
    theta, abic = scans["theta"][position, real], scans["mean_abic"][position, real]
    u, name = scans["u"][position, real, target], scans["model"][position]
    figure, axes = _two_axes(theta, abic, u / unit, ratio, "θ")
    axes.set_xlabel(f"θ of {text.quoted(text.label(name))}")
    if theta.min() > 0:
        drawing.log_scale(axes, "x", theta)
    minima = {scans["theta_of_lowest_abic"][position], scans["theta_of_lowest_u"][position, target]}
    if minima & {theta[0], theta[-1]}:
        verdict = "A minimum at an end of the scan may lie beyond it."
    elif len(minima) == 1:
        verdict = "They agree: ABIC leads to the best θ."
    else:
        verdict = "They differ: the θ that ABIC prefers is not the best for this target."
    return Chart(
        figure,
        f"The exact mean ABIC and u of {text.quoted(name)} with θ held fixed. The arrows mark the "
        f"minima. {verdict}",
        lambda: {"theta": theta, "mean_abic": abic, "u": u,
                 "v": np.full(len(u), results["reference_variance"][target])})


def ranks(results: Results, name: str, members: list[int], target: int) -> Chart:
    """Figure 13."""
    rows, (unit, ratio) = results["rows"], unit_of_u(results, target)
    figure, axes = _two_axes(
        rows["q"][members], rows["mean_abic"][members], rows["u"][members, target] / unit, ratio,
        "K", (rows["mean_abic_se"][members], rows["u_se"][members, target] / unit))
    axes.set_xlabel("K, the number of modes with a fitted variance")
    drawing.plain_ticks(axes.xaxis, 10, whole=True)
    return Chart(figure, f"The mean ABIC and u of {text.quoted(name)} against its rank. The arrows "
                 "mark the minima; on a flat stretch, noise decides their place. Bars are standard "
                 "errors.", lambda: _row_data(results, target, members))


def selection(results: Results, position: int) -> Chart:
    members, samples = results["ensembles"]["members"], results.attributes["samples"]
    # Ensembles smaller than the largest are padded.
    real = np.isfinite(members["selected"][position])
    names, counts = members["name"][position, real], members["selected"][position, real]
    figure, (axes,) = drawing.list_panels(names, "member", ["samples in which it is selected (%)"],
                                          top=0.15)
    bars = axes.barh(drawing.places(names), 100 * counts / samples, 0.7, color=BLUE)
    if len(names) <= drawing.NAMED_ROWS:
        axes.bar_label(bars, [text.percent(count / samples) for count in counts], padding=3)
    axes.margins(x=0.1)
    ensemble = text.quoted(results["ensembles"]["name"][position])
    return Chart(figure, f"How often each member of {ensemble} has the lowest ABIC.",
                 lambda: {"member": names, "selected": counts.astype(int)})


def method_covariance(results: Results) -> Chart:
    """Figure 6."""
    covariance, correlation = results["method_covariance"], results["method_correlation"]
    names, largest = results["experiment_names"], 1e4 * np.abs(covariance).max() or 1
    figure, grid = drawing.panels(2, 2, 2.8, left=0.7, right=1.0, top=0.2, gap=(1.7, 0))
    for axes, values, meaning, limit in [(grid[0], 1e4 * covariance, "covariance (%²)", largest),
                                         (grid[1], correlation, "correlation", 1)]:
        drawing.colour_map(axes, values, meaning, cmap="RdBu_r", vmin=-limit, vmax=limit)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_label_text("experiment, by number")
            drawing.plain_ticks(axis, 6, whole=True)
    return Chart(figure, "The structure of the true method covariance, Vm.",
                 lambda: {"first": np.repeat(names, len(names)),
                          "second": np.tile(names, len(names)),
                          "covariance": covariance.ravel(), "correlation": correlation.ravel()})


def method_spectrum(results: Results) -> Chart:
    """Figure 7."""
    values = results["method_eigenvalues"]
    modes, visible = drawing.places(values), values > 1e-14 * values.max()
    figure, (axes,) = drawing.panels(1, 1, 2.2, width=6.2, top=0.2)
    drawing.points(axes, modes[visible], values[visible])
    if visible.any():
        drawing.log_scale(axes, "y", values[visible])
    axes.set(xlabel="mode k", ylabel="eigenvalue (relative variance)", xlim=(0, len(values) + 1))
    drawing.plain_ticks(axes.xaxis, 8, whole=True)
    axes.grid()
    return Chart(figure, "The spectrum of Vm."
                 + ("" if visible.all() else f" {np.sum(~visible):,} of its eigenvalues are zero."),
                 lambda: {"mode": modes, "eigenvalue": values})
