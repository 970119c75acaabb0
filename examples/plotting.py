"""The one figure that an example draws."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from serrate.extras import require


@contextmanager
def figure(path: Path, **labels: str) -> Iterator[Any]:
    """Gives matplotlib axes to draw on, and then saves the picture. It opens no window."""
    try:
        figures = require("matplotlib.figure", "Drawing")
    except ImportError as error:
        sys.exit(str(error))
    picture = figures.Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = picture.add_subplot(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    yield axes
    try:
        picture.savefig(path)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot write {path}: {error}")
    print(f"Drew {path}")
