"""The support library that kernels call: memory, threads, tiles and sorting. We generate it too."""

from collections.abc import Callable
from functools import partial

from serrate.backend.llvm import Module
from serrate.backend.native import memory, objects, sorting, threads, tiles, totals


def _core(module: Module) -> None:
    for part in (memory, objects, threads, totals):
        part.define(module)


# Each library is compiled when a kernel first needs it.
LIBRARIES: dict[str, Callable[[Module], None]] = {
    "core": _core,
    **{
        f"tile{size}x{group}": partial(tiles.define, size=size, group=group)
        for size in (1, 2, 4, 8)
        for group in (8, 16)
    },
    **{f"sort{size}": partial(sorting.define, size=size) for size in (4, 8)},
}


def library_of(symbol: str) -> str:
    name = symbol.split("_")[1]
    return name if name in LIBRARIES else "core"
