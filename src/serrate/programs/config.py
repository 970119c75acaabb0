"""`Config`: what programs to make, how to run them, and which features to return."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from serrate.programs.encoders import Encoder, SimpleEncoder, TextEncoder
from serrate.programs.language import ASSIGNMENTS, LARGEST_NUMBER
from serrate.programs.parsing import MOST_LINES

GROUPS = ("human_readable", "code", "trace", "output", "cfg")
_LARGEST = 2**63 - 1

# The least and the most that each whole number may be.
_RANGES = {
    "length": (2, MOST_LINES),
    "base": (2, 2**31 - 64),  # so that every token is an int32
    "num_digits": (1, 64),
    "max_value": (1, LARGEST_NUMBER),
    "max_repetitions": (2, LARGEST_NUMBER),
    "mod": (2, 2**31),
    "output_mod": (1, _LARGEST),
    "max_steps": (0, _LARGEST),
}
_OPTIONAL = ("max_value", "output_mod")


@dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of a data set. A bad one raises a `ValueError` that names its field.

    The paper's is `Config(base=1000, max_value=9, mod=1000, output_mod=1000, length=10)`.
    """

    length: int = 10
    """Lines in a generated program."""
    exact_length: bool = False
    """Give every program `length` lines, whatever `length_distribution` says."""
    length_distribution: Mapping[int, float] | None = field(default=None, hash=False)
    """`{lines: probability}`. By default 0.9 for `length`, then half of the rest for each below."""
    base: int = 10
    num_digits: int = 1
    """A number is written as this many digits in `base`."""
    max_value: int | None = None
    """The largest operand. By default, the largest that the digits can write."""
    max_repetitions: int = 9
    """The largest loop count."""
    ops: tuple[str, ...] = ("+=", "-=", "*=")
    """Any of `+=`, `-=`, `*=` and `//=`. Their order fixes their tokens."""
    mod: int = 10
    """Variables are kept modulo this."""
    output_mod: int | None = None
    """Reported values are further reduced by this."""
    max_steps: int = 10_000
    """A run that needs more steps ends in a `RuntimeError`."""
    encoder_name: str = "simple"
    """Or "text"."""
    partial: bool = False
    """Hide one line of each generated program."""
    features: tuple[str, ...] = GROUPS
    """The groups of features to return."""

    def __post_init__(self) -> None:
        def store(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        for name, (least, most) in _RANGES.items():
            if name not in _OPTIONAL or getattr(self, name) is not None:
                store(name, whole_number(f"`{name}`", getattr(self, name), least, most))
        for name in ("exact_length", "partial"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"`{name}` must be True or False, not {value!r}")
            store(name, bool(value))
        store("ops", _members("ops", self.ops, ASSIGNMENTS[1:]))
        if not self.ops or len(set(self.ops)) < len(self.ops):
            raise ValueError(f"`ops` must hold one or more distinct ops, not {self.ops}")
        store("features", _members("features", self.features, GROUPS))
        _members("encoder_name", [self.encoder_name], ("simple", "text"))
        if self.length_distribution is not None:
            store("length_distribution", _distribution(self.length_distribution))
        self._check_digits()

    def _check_digits(self) -> None:
        room = f"`num_digits`={self.num_digits} in `base`={self.base}"
        if self.reported_mod > self.base**self.num_digits:
            raise ValueError(
                f"values up to {self.reported_mod - 1} do not fit {room}: "
                "lower `mod` or `output_mod`"
            )
        if self.encoder_name == "simple":
            for name in ("max_value", "max_repetitions"):
                if (value := getattr(self, name) or 0) >= self.base**self.num_digits:
                    raise ValueError(f"`{name}`={value} does not fit {room}")
        elif self.num_digits > TextEncoder.slot_size:
            raise ValueError(f"`num_digits` can be at most {TextEncoder.slot_size} with text")

    @cached_property
    def encoder(self) -> Encoder:
        if self.encoder_name == "text":
            return TextEncoder()
        return SimpleEncoder(self.base, self.num_digits, self.ops)

    @property
    def vocab_size(self) -> int:
        """The number of tokens that the encoder has."""
        return self.encoder.vocab_size

    @property
    def reported_mod(self) -> int:
        """States and targets are below this."""
        return min(self.mod, self.output_mod or self.mod)

    @property
    def largest_operand(self) -> int:
        return self.max_value or int(min(self.base**self.num_digits - 1, LARGEST_NUMBER))

    @property
    def length_probabilities(self) -> dict[int, float]:
        if self.exact_length:
            return {self.length: 1.0}
        if self.length_distribution is not None:
            return dict(sorted(self.length_distribution.items()))
        shares, left = {}, 1.0
        for length in range(self.length, 2, -1):
            shares[length] = 0.9 if length == self.length else left / 2
            left -= shares[length]
        return {**shares, 2: left}


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_whole or not least <= value <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def _members(name: str, values: Any, known: Sequence[str]) -> tuple[str, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"`{name}` must be a tuple of strings, not {values!r}")
    members = tuple(values)
    for value in members:
        if not isinstance(value, str) or value not in known:
            raise ValueError(f"`{name}` has no {value!r}: choose from {', '.join(known)}")
    return members


def _distribution(given: Any) -> dict[int, float]:
    """A checked copy."""
    if not isinstance(given, Mapping):
        raise ValueError(f"`length_distribution` must map lines to probabilities, not {given!r}")
    name = "length_distribution"
    lengths = [whole_number(f"a length in `{name}`", key, *_RANGES["length"]) for key in given]
    return dict(zip(lengths, probabilities(name, list(given.values()))))


def probabilities(name: str, shares: Sequence[Any]) -> list[float]:
    for share in shares:
        if not isinstance(share, numbers.Real) or not 0 <= float(share) <= 1:
            raise ValueError(f"`{name}` has {share!r}, which is not a probability")
    if not math.isclose(total := sum(shares), 1, abs_tol=1e-6):
        raise ValueError(f"the probabilities in `{name}` sum to {float(total):g}, not 1")
    return [float(share) for share in shares]
