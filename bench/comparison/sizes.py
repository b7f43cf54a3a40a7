"""Reads and writes numbers of bytes, with units that are powers of 1024."""

import re

K, M, G = 1 << 10, 1 << 20, 1 << 30
UNITS = {"G": G, "M": M, "K": K, "": 1}


def read_sizes(text: str) -> tuple[int, ...]:
    """Takes only what every program can time: whole float32 elements, up to 1G."""
    sizes = set()
    for word in text.split(","):
        match = re.fullmatch(r"([0-9]+)([KMG]?)", word.upper())
        size = int(match[1]) * UNITS[match[2]] if match else 0
        if not 0 < size <= G or size % 4:
            raise ValueError(f"'{word}' is not a size, such as 8 or 1M, that is a multiple of 4")
        sizes.add(size)
    return tuple(sorted(sizes))


def size_text(size: int) -> str:
    for unit, factor in UNITS.items():
        if unit and size and size % factor == 0:
            return f"{size // factor} {unit}iB"
    return f"{size:,} B"
