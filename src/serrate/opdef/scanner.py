"""Takes tokens off the front of one spec."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")

SPACE = " \t\n\r\f\v"
NAME = r"[A-Za-z][A-Za-z0-9_]*"


class BadSpec(Exception):
    """Says what is wrong with a spec."""


class Scanner:
    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, token: str) -> bool:
        """Pass over this punctuation, if it is next."""
        if found := self.rest.startswith(token):
            self.rest = self.rest[len(token) :].lstrip(SPACE)
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            self.refuse(f"`{token}`")

    def match(self, pattern: str) -> str:
        """The next token if it has this form, or else nothing."""
        found = re.match(pattern, self.rest, re.DOTALL)
        token = found.group() if found else ""
        if token:
            self.take(token)
        return token

    def read(self, pattern: str, what: str) -> str:
        return self.match(pattern) or self.refuse(what)

    def take_word(self, word: str) -> bool:
        return bool(self.match(word + r"(?![A-Za-z0-9_])"))

    def expect_word(self, word: str) -> None:
        if not self.take_word(word):
            self.refuse(f"`{word}`")

    def items(self, item: Callable[[], T], close: str, allows_last_comma: bool = False) -> list[T]:
        """One or more items with commas between them, and then the closing bracket."""
        found = [item()]
        while self.take(",") and not (allows_last_comma and self.rest.startswith(close)):
            found.append(item())
        self.expect(close)
        return found

    def finish(self) -> None:
        if self.rest:
            self.refuse("nothing more")

    def refuse(self, expected: str) -> NoReturn:
        place = f"`{self.rest}`" if self.rest else "the end"
        raise BadSpec(f"expected {expected} at {place}")
