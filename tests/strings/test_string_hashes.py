"""The hashes, against fixed vectors and other implementations."""

import random
import struct

import pytest
from texts import assert_elementwise, utf8

import serrate as sr
from serrate import strings

BUCKETS = 2**63 - 1
KEY = struct.unpack("<2Q", bytes(range(16)))
# The hashes of `bytes(range(size))`, from the `cityhash` and `siphashc` packages.
FARMHASH = {
    0: 0x9AE16A3B2F90404F,
    3: 0x94A13D22E9EBA49A,
    7: 0xA2E0BFF20DB0A6A1,
    16: 0x0EFD25A0A34156D4,
    32: 0x1A9D8199972CDF49,
    64: 0xF58504BB53DECC4B,
    65: 0xC6A3282C3E793DBE,
    200: 0x074C7FCC26D66FB3,
}
SIPHASH = {
    0: 0x726FDB47DD0E0E31,
    7: 0xAB0200F58B01D137,
    8: 0x93F5F5799A932462,
    15: 0xA129CA6149BE45E5,
    63: 0x958A324CEB064572,
}


def murmur64a(data):
    multiplier, wrap = 0xC6A4A7935BD1E995, 2**64
    state = 0xDECAFCAFFE ^ len(data) * multiplier % wrap
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        if start + 8 <= len(data):
            word = word * multiplier % wrap
            word = (word ^ word >> 47) * multiplier % wrap
        state = (state ^ word) * multiplier % wrap
    state = (state ^ state >> 47) * multiplier % wrap
    return state ^ state >> 47


def assert_hashes(op, model):
    rng = random.Random(0)
    words = [rng.randbytes(size) for size in [*range(300), 5000, *range(20)]]
    x = sr.array(words)
    # Each slice starts and ends at another place in a word.
    for k in range(9):
        part = slice(k, len(words) - k)
        assert op(x[part], BUCKETS).tolist() == [model(each) % BUCKETS for each in words[part]]
    assert_elementwise(lambda x: op(x, 1000), lambda s: model(utf8(s)) % 1000, str)


def test_fixed_vectors():
    for size, want in FARMHASH.items():
        assert strings.to_hash_bucket_fast(bytes(range(size)), BUCKETS) == want % BUCKETS
    for size, want in SIPHASH.items():
        assert strings.to_hash_bucket_strong(bytes(range(size)), BUCKETS, KEY) == want % BUCKETS


def test_murmur():
    assert_hashes(strings.to_hash_bucket, murmur64a)


def test_farmhash():
    farmhash = pytest.importorskip("farmhash")
    model = getattr(farmhash, "Fingerprint64", None) or farmhash.fingerprint64
    assert_hashes(strings.to_hash_bucket_fast, model)


def test_siphash():
    siphashc = pytest.importorskip("siphashc")
    assert_hashes(
        lambda x, count: strings.to_hash_bucket_strong(x, count, [-2, 5]),
        lambda data: siphashc.siphash(struct.pack("<2q", -2, 5), data),
    )


def test_bad_input():
    for count in (0, -1, 2**63):
        with pytest.raises(ValueError, match="num_buckets"):
            strings.to_hash_bucket_fast(["a"], count)
    for key in ([1], [1, 2, 3], [1, 2**64]):
        with pytest.raises(ValueError, match="key"):
            strings.to_hash_bucket_strong(["a"], 5, key)
    with pytest.raises(TypeError, match="num_buckets"):
        strings.to_hash_bucket(["a"], 2.0)
