"""Writes synthetic ACE tables, and reads any. Energies are in MeV, and positions count from 1."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Union

import numpy as np

Words = list[Union[int, float]]
# Positions in JXS.
BLOCKS = {"ESZ": 1, "NU": 2, "MTR": 3, "LSIG": 6, "SIG": 7, "GPD": 12, "MTRP": 13, "LSIGP": 14,
          "SIGP": 15, "FIS": 21, "LUNR": 23, "DNU": 24, "NTRO": 31, "IXS": 32}


def curve(energies: Sequence[float], values: Sequence[float], law: int = 0) -> Words:
    ranges = [1, len(energies), law] if law else [0]
    return [*ranges, len(energies), *map(float, energies), *map(float, values)]


def from_threshold(values: np.ndarray) -> Words:
    first = int(np.flatnonzero(values)[0])
    return [first + 1, len(values) - first, *values[first:].tolist()]


def located(arrays: Sequence[Words]) -> tuple[Words, Words]:
    """The locators of the arrays, and all their words."""
    starts = np.cumsum([1, *map(len, arrays)])[:-1]
    return starts.tolist(), [word for array in arrays for word in array]


def blocks_of(energies: np.ndarray, sections: Mapping[int, np.ndarray]) -> dict[str, Words]:
    """The blocks of the cross sections, which must include MT 1, 101 and 2."""
    listed = [mt for mt in sections if mt not in (1, 101, 2)]
    locators, words = located([from_threshold(sections[mt]) for mt in listed])
    main = np.concatenate([energies, sections[1], sections[101], sections[2], np.sqrt(energies)])
    return {"ESZ": main.tolist(), "MTR": list(listed), "LSIG": locators, "SIG": words}


def table_text(name: str, za: int, blocks: Mapping[str, Words], state: int = 0, mat: int = 0,
               has_version: bool = False) -> str:
    """The blocks are laid out in their order. Those that JXS lacks are of one kind of particle."""
    starts, xss = located(list(blocks.values()))
    at = {block: int(start) for block, start in zip(blocks, starts)}
    if "IXS" in at:
        for offset, block in ((0, "HPD"), (1, "MTRH"), (3, "LSIGH"), (4, "SIGH")):
            xss[at["IXS"] - 1 + offset] = at[block]
    nxs = [len(xss), za, len(blocks["ESZ"]) // 5, len(blocks.get("MTR", [])), 0,
           len(blocks.get("MTRP", [])), int("IXS" in at), 0, state] + [0] * 7
    jxs = [0] * 32
    for block in at.keys() & BLOCKS.keys():
        jxs[BLOCKS[block] - 1] = at[block]
    jxs[21] = len(xss)
    lines = [f"{name:>10}  233.025000  2.5300E-08   01/01/20", f"{'synthetic':70}   mat{mat:4}"]
    if has_version:
        lines[:0] = [f"2.0.1     {name:24}synthetic", "233.025000 2.5300E-08 2020-01-01    2"]
    lines += ["      0         0." * 4] * 4
    lines += ["".join(f"{n:9}" for n in (nxs + jxs)[i:i + 8]) for i in range(0, 48, 8)]
    words = [f"{word:20}" if isinstance(word, int) else f"{word:20.11E}" for word in xss]
    lines += ["".join(words[i:i + 4]) for i in range(0, len(words), 4)]
    return "\n".join(lines) + "\n"


@dataclass
class Table:
    """Each list has a zero before its first entry."""

    nxs: list[int]
    jxs: list[int]
    xss: np.ndarray

    def block(self, name: str, count: int, offset: int = 0) -> np.ndarray:
        return self.xss[self.jxs[BLOCKS[name]] + offset:][:count]

    def energies(self) -> np.ndarray:
        return self.block("ESZ", self.nxs[3])

    def on_grid(self, position: int) -> np.ndarray:
        first, count = self.xss[position:position + 2].astype(int)
        values = np.zeros(self.nxs[3])
        values[first - 1:][:count] = self.xss[position + 2:][:count]
        return values

    def sections(self) -> dict[int, np.ndarray]:
        points, count = self.nxs[3:5]
        found = {mt: self.block("ESZ", points, i * points) for i, mt in enumerate((1, 101, 2), 1)}
        for mt, locator in zip(self.block("MTR", count), self.block("LSIG", count)):
            found[int(mt)] = self.on_grid(self.jxs[7] + int(locator) - 1)
        return found

    def nu(self, mt: int, energies: np.ndarray) -> np.ndarray:
        """Of a linear table."""
        start = self.jxs[24 if mt == 455 else 2]
        if self.xss[start] < 0:
            start += 1 - int(self.xss[start]) * (mt == 452)
        assert self.xss[start:start + 2].tolist() == [2, 0]
        count = int(self.xss[start + 2])
        points, values = self.xss[start + 3:][:2 * count].reshape(2, -1)
        assert (np.diff(points) > 0).all()
        return np.interp(energies, points, values)

    def bands(self) -> tuple[np.ndarray, np.ndarray]:
        """The energies of the probability tables, and the six rows of each."""
        count, bands = self.block("LUNR", 2).astype(int)
        rows = self.block("LUNR", 6 * count * bands, 6 + count)
        return self.block("LUNR", count, 6), rows.reshape(count, 6, bands)


def tables_in(text: str) -> Iterator[Table]:
    lines = text.splitlines()
    while lines:
        start = 6 + int(lines[1].split()[-1]) if lines[0].startswith("2.0.") else 6
        integers = [int(word) for line in lines[start:start + 6] for word in line.split()]
        end = start + 6 + (integers[0] + 3) // 4
        words = [line[i:i + 20] for line in lines[start + 6:end] for i in range(0, len(line), 20)]
        assert len(words) == integers[0]
        yield Table([0, *integers[:16]], [0, *integers[16:]], np.array([0, *map(float, words)]))
        lines = lines[end:]
