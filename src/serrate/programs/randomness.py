"""Random numbers for row functions: a stream for each row, the same in Python and compiled."""

import numpy as np

_WORD = 2**32
_MASK = _WORD - 1

Key = tuple[int, int, int]


def key_of(seed: int) -> Key:
    a, b, c = np.random.SeedSequence(seed).generate_state(3).tolist()
    return a, b, c


class Random:
    """Chris Doty-Humphrey's sfc32. Its words are small enough never to overflow 64 bits."""

    def __init__(self, key: Key, stream: int) -> None:
        self.a, self.b, self.c = key[0] ^ (stream & _MASK), key[1] ^ (stream >> 32), key[2]
        self.counter = 1
        while self.counter < 20:  # until neighbouring streams have nothing in common
            self.word()

    def word(self) -> int:
        """32 random bits."""
        word = (self.a + self.b + self.counter) & _MASK
        self.counter += 1
        self.a = self.b ^ (self.b >> 9)
        self.b = (self.c * 9) & _MASK
        self.c = (((self.c << 21) | (self.c >> 11)) + word) & _MASK
        return word

    def fraction(self) -> float:
        return self.word() / _WORD

    def below(self, count: int) -> int:
        """Each of 0 to `count - 1` is equally likely, by Lemire's method. `count <= 2**31`."""
        while True:
            product = self.word() * count
            if product & _MASK >= count or product & _MASK >= _WORD % count:
                return product >> 32
