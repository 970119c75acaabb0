"""The environment variables that Serrate reads, once, on import."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

SCHEDULES = ("scalar", "split", "lanes")


@dataclass
class Settings:
    threads: int
    cache_dir: Path
    cpu: str  # empty for the host's
    schedule: str  # empty to choose from the row lengths


def from_environment() -> Settings:
    get = os.environ.get
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = get("SERRATE_NUM_THREADS") or str(cores or 1)
    if not threads.isdecimal() or not 1 <= int(threads) <= 1024:
        raise ValueError(f"SERRATE_NUM_THREADS must be a number from 1 to 1024, not {threads!r}")
    schedule = get("SERRATE_SCHEDULE", "")
    if schedule and schedule not in SCHEDULES:
        raise ValueError(f"SERRATE_SCHEDULE must be one of {SCHEDULES}, not {schedule!r}")
    caches = get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    cache_dir = Path(get("SERRATE_CACHE_DIR") or Path(caches, "serrate"))
    return Settings(int(threads), cache_dir.absolute(), get("SERRATE_CPU", ""), schedule)


settings = from_environment()
