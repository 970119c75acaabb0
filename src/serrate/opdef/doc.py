"""Splits an op's doc text into a summary, a description, and entries for its attrs and args."""

from __future__ import annotations

import re
from typing import NamedTuple

from serrate.opdef.scanner import NAME, SPACE


class Doc(NamedTuple):
    summary: str
    description: str
    entries: dict[str, str]


def split_doc(text: str) -> Doc:
    summary, *lines = "\n".join(x.rstrip(SPACE) for x in text.split("\n")).lstrip("\n").split("\n")
    description: list[str] = []
    entries: dict[str, list[str]] = {}
    section = description
    for line in lines:
        if start := re.match(rf"({NAME})\s*:\s*", line, re.ASCII):
            section = entries[start.group(1)] = [line[start.end() :]]
        else:
            section.append(line)
    texts = {name: _entry(*entry) for name, entry in entries.items()}
    return Doc(summary, "\n".join(description).strip("\n"), texts)


def _entry(first: str, *rest: str) -> str:
    indent = min((len(line) - len(line.lstrip(" ")) for line in rest if line), default=0)
    return "\n".join([first, *(line[indent:] for line in rest)]).rstrip("\n")
