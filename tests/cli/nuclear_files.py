"""Writes synthetic SCALE, Serpent and NJOY files. Energies are in eV, from the lowest up."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

# By zaid and MT.
Profiles = Mapping[tuple[int, int], ArrayLike]


def five_to_a_line(values: ArrayLike) -> str:
    words = [f"{value:14.6E}" for value in np.asarray(values)[::-1]]
    return "".join("".join(words[i:i + 5]) + "\n" for i in range(0, len(words), 5))


def sdf_profile(zaid: int, mt: int, values: ArrayLike, unit: int = 0, name: str = "") -> str:
    values = np.asarray(values, dtype=float)
    return (
        f"{name or f'za-{zaid}':<13}{f'mt-{mt}':<17}{zaid:>10}{mt:>12}\n{unit:7}{0:7}\n"
        f"{0:14.6E}{0:14.6E}{0:7}{0:7}\n"
        + five_to_a_line([0, 0, abs(values).sum(), 0, values.sum()])
        + five_to_a_line(values)
        + five_to_a_line(abs(values) / 100)
    )


def sdf_header(energies: Sequence[float], profiles: int, k: float = 1.0) -> str:
    return (
        f"synthetic data\n{len(energies) - 1:10} number of neutron groups\n"
        f"{profiles:10}   number of sensitivity profiles{profiles:12} are region integrated\n"
        f"{k:10.6f} +/-   0.000100  k-eff from the forward case\n"
        f"energy boundaries:\n{five_to_a_line(energies)}"
    )


def sdf(energies: Sequence[float], profiles: Profiles, k: float = 1.0) -> str:
    texts = (sdf_profile(zaid, mt, values) for (zaid, mt), values in profiles.items())
    return sdf_header(energies, len(profiles), k) + "".join(texts)


def serpent_array(name: str, values: ArrayLike) -> str:
    pairs = "".join(f" {value:12.5E} 1.0E-02" for value in np.ravel(values))
    return f"\n{name} = [\n{pairs}\n];\n\n{name} = reshape({name}, [2, SENS_N_ENE]);\n"


def serpent(
    energies: Sequence[float], zais: Sequence[int], perturbations: Sequence[str],
    values: ArrayLike, materials: Sequence[str] = ("total",),
) -> str:
    """`values` is by material, nuclide, perturbation and group."""
    def listing(name: str, items: Iterable[str]) -> str:
        return f"\nSENS_{name}_LIST = [\n" + "".join(f"{item}\n" for item in items) + "];\n"

    groups = len(energies) - 1
    return (
        f"% Synthetic data\n\nSENS_N_MAT = {len(materials)};\nSENS_N_ZAI = {len(zais)};\n"
        f"SENS_N_PERT = {len(perturbations)};\nSENS_N_ENE = {groups};\n"
        + listing("MAT", (f"'{name:20}'" for name in materials))
        + listing("ZAI", map(str, zais))
        + listing("PERT", (f"'{name:20}'" for name in perturbations))
        + f"\nSENS_E = [ {' '.join(f'{energy / 1e6:.5E}' for energy in energies)} ];\n"
        + serpent_array("ADJ_PERT_KEFF_SENS", values)
        + serpent_array("ADJ_PERT_KEFF_SENS_E_INT", np.reshape(values, (-1, groups)).sum(1))
    )


def endf_real(value: float) -> str:
    mantissa, exponent = f"{value: .6e}".split("e")
    if abs(int(exponent)) > 9:
        mantissa, exponent = f"{value: .5e}".split("e")
    return f"{mantissa}{int(exponent):+d}"


class Tape:
    """One material. Sections must be added in the order of their files."""

    def __init__(self, zaid: int, mat: int, energies: Sequence[float]) -> None:
        self.zaid, self.mat, self.groups = zaid, mat, len(energies) - 1
        self.cards: list[str] = []
        self.tag = (1, 451)
        self.header(zaid, 0, 0, -11, 0)
        self.header(0, self.groups, 0, len(energies), 0)
        self.reals(energies)

    def card(self, fields: str) -> None:
        mf, mt = self.tag
        self.cards.append(f"{fields:66}{self.mat:4}{mf:2}{mt:3}{len(self.cards) % 99999 + 1:5}\n")

    def header(self, c1: float, *integers: int) -> None:
        self.card(endf_real(c1) + endf_real(0) + "".join(f"{value:11}" for value in integers))

    def reals(self, values: ArrayLike) -> None:
        fields = [endf_real(value) for value in np.asarray(values)]
        for i in range(0, len(fields), 6):
            self.card("".join(fields[i:i + 6]))

    def begin(self, mf: int, mt: int) -> None:
        last = self.tag[0]
        for self.tag in [(last, 0)] + [(0, 0)] * (mf != last):
            self.card("")
        self.tag = (mf, mt)

    def values(self, mt: int, values: ArrayLike, mf: int = 3) -> "Tape":
        self.begin(mf, mt)
        self.header(self.zaid, 0, 0, self.groups, 0)
        self.reals(values)
        return self

    def section(self, mt: int, blocks: Profiles, mf: int = 33) -> "Tape":
        """The blocks are by the other reaction's MAT (0 for this one) and MT."""
        self.begin(mf, mt)
        self.header(self.zaid, 0, 0, 0, len(blocks))
        for (mat2, mt2), block in blocks.items():
            self.header(0, mat2, mt2, 0, self.groups)
            self.rows(block)
        return self

    def rows(self, block: ArrayLike) -> None:
        for number, row in enumerate(np.asarray(block), 1):
            filled = np.flatnonzero(row)
            if len(filled) or number == self.groups:
                first, last = (filled[0], filled[-1]) if len(filled) else (number - 1,) * 2
                self.header(0, last - first + 1, first + 1, last - first + 1, number)
                self.reals(row[first:last + 1])

    def lump(self, mt: int, lump: int) -> "Tape":
        self.begin(33, mt)
        self.header(self.zaid, 0, lump, 0, 0)
        return self

    def legendre(self, blocks: Profiles) -> "Tape":
        """The blocks are by their two orders. NJOY gives the highest in place of their number."""
        self.begin(34, 251)
        highest = max(max(orders) for orders in blocks)
        self.header(self.zaid, 0, 1, highest, highest)
        for orders, block in blocks.items():
            self.header(0, 251, *orders, self.groups)
            self.rows(block)
        return self

    def variances(self, mt: int, variances: ArrayLike, mf: int = 33) -> "Tape":
        return self.section(mt, {(0, mt): np.diag(np.asarray(variances))}, mf)

    def text(self) -> str:
        ends = [(self.mat, self.tag[0]), (self.mat, 0), (0, 0), (-1, 0)]
        marks = [f"{'':66}{mat:4}{mf:2}  0    0\n" for mat, mf in ends]
        return "".join([f"{'synthetic data':66}   1 0  0    0\n", *self.cards, *marks])


def write_sdf_hdf5(path: Path, energies: Sequence[float], profiles: Profiles, k: float = 1.0,
                   units: Sequence[int] | None = None) -> None:
    values = np.array(list(profiles.values()), dtype=float)[:, ::-1]
    zeros = np.zeros(len(values), "i4")
    with h5py.File(path, "w") as file:
        file.attrs.update(file_type=np.bytes_("SDF_ARCHIVE"), list_energies=energies[::-1],
                          reference_value=k, reference_sigma=1e-4)
        file["nuclide_id"], file["mt"] = np.array(list(profiles), "i4").T
        file["unit"], file["region"], file["material"] = units or zeros, zeros, zeros
        file["profile_values"], file["values_sum"] = values, values.sum(1)


class Coverx:
    """A library. Its blocks are by nuclide and MT of their rows, and then of their columns.

    The file's bands are by the groups of the second reaction unless `by_first`. `values` has the
    cross sections and standard deviations of those reactions that need them.
    """

    def __init__(self, energies: Sequence[float], blocks: Mapping[tuple[int, ...], ArrayLike],
                 by_first: bool = False, kind: int = 2, parts: int = 1,
                 values: Mapping[tuple[int, ...], ArrayLike] | None = None) -> None:
        self.energies, self.groups = np.array(energies, dtype=float)[::-1], len(energies) - 1
        self.blocks, self.by_first, self.kind, self.parts = blocks, by_first, kind, parts
        self.reactions = sorted({key[:2] for key in blocks} | {key[2:] for key in blocks})
        self.values = values or {}

    def stored(self, key: tuple[int, ...]) -> NDArray[np.float64]:
        block = np.asarray(self.blocks[key], dtype=float)[::-1, ::-1]
        return block if self.by_first else block.T

    def records(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """Those with numbers, each with its label."""
        groups, places = self.groups, np.arange(self.groups)
        yield 1, np.array([groups, groups, 0, self.kind, len(self.reactions), len(self.blocks), 2])
        yield 3, self.energies
        yield 5, np.array([(*reaction, 4) for reaction in self.reactions]).ravel()
        for reaction in self.reactions:
            values = np.asarray(self.values.get(reaction, np.ones((2, groups))), dtype=float)
            yield 6, values[:, ::-1].ravel()
        for key in self.blocks:
            block, parts = self.stored(key), np.array_split(places, self.parts)
            filled = block != 0
            first = filled.argmax(1)
            widths = filled.any(1) * (groups - filled[:, ::-1].argmax(1) - first)
            in_band = (places >= first[:, None]) & (places < (first + widths)[:, None])
            yield 7, np.array([*key, self.parts])
            yield 8, np.append(np.column_stack([widths, places - first + 1]), list(map(len, parts)))
            yield from ((9, block[part][in_band[part]]) for part in parts)

    def binary_pieces(self, order: str = ">") -> Iterator[bytes]:
        def record(content: bytes) -> bytes:
            length = struct.pack(f"{order}i", len(content))
            return length + content + length

        yield record(b"coverxsynthetic   " + struct.pack(f"{order}i", 1))
        for label, numbers in self.records():
            yield record(numbers.astype(f"{order}{numbers.dtype.kind}4").tobytes())
            if label == 1:
                yield record(b"made up data")

    def binary(self, order: str = ">") -> bytes:
        return b"".join(self.binary_pieces(order))

    def cards(self) -> str:
        lines = [" 0v coverx synthetic   *     1"]
        for label, numbers in self.records():
            form, count = ("{:6}", 12) if numbers.dtype.kind == "i" else ("{:12.5E}", 6)
            fields = [f" {label}d ", *map(form.format, numbers.tolist())]
            lines += ["".join(fields[i:i + count]) for i in range(0, len(fields), count)]
            if label == 1:
                lines.append(" 2d *made up 3d data")
        return "\n".join(lines) + "\n"

    def dense(self, has_lowest: bool = False) -> str:
        def row(numbers: Iterable[int]) -> str:
            return "".join(f"{number:12}" for number in numbers) + "\n"

        return ("synthetic data\n" + row([self.groups, 2, len(self.blocks), len(self.reactions)])
                + five_to_a_line(self.energies[:self.groups + has_lowest][::-1])
                + "".join(row([*key, 1]) + five_to_a_line(self.stored(key).ravel()[::-1])
                          for key in self.blocks))


def prior_blocks(problem: Path) -> dict[tuple[int, ...], NDArray[np.float64]]:
    """An imported problem's M, by the zaid and MT of each block's rows and columns."""
    with h5py.File(problem) as file:
        labels = np.column_stack([file["parameters/zaid"], file["parameters/mt"]]).tolist()
        return {(*labels[block.attrs["row"]], *labels[block.attrs["col"]]): block[()]
                for block in file["prior_covariance"].values()}
