"""Ops on arrays of `str` or `bytes`, in which a string is one element.

On `bytes` they give TensorFlow's answers, and on `str` they follow Python.
"""

from serrate.strings.base64 import decode_base64, encode_base64
from serrate.strings.case import lower, upper
from serrate.strings.compression import decode_compressed
from serrate.strings.formatting import as_string
from serrate.strings.hashing import to_hash_bucket, to_hash_bucket_fast, to_hash_bucket_strong
from serrate.strings.joining import join, reduce_join
from serrate.strings.parsing import to_number
from serrate.strings.patterns import regex_full_match, regex_replace
from serrate.strings.slicing import length, substr
from serrate.strings.splitting import split, strip
from serrate.strings.unicode import unicode_decode, unicode_script

__all__ = [
    "as_string",
    "decode_base64",
    "decode_compressed",
    "encode_base64",
    "join",
    "length",
    "lower",
    "reduce_join",
    "regex_full_match",
    "regex_replace",
    "split",
    "strip",
    "substr",
    "to_hash_bucket",
    "to_hash_bucket_fast",
    "to_hash_bucket_strong",
    "to_number",
    "unicode_decode",
    "unicode_script",
    "upper",
]
