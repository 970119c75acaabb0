"""Text processing, on rows of bytes or token ids."""

import math
import string
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import numpy as np

from programs.cases import case

SPACE = ord(" ")
VOWELS = frozenset(b"aeiouy")
STOP_WORDS = {0, 1, 2}
ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
MERGES = {(0, 0): 6, (1, 1): 7, (2, 3): 8, (6, 0): 9, (7, 2): 10}
IDF = [math.log(1 + 100 / (60 - 3 * i)) for i in range(20)]


@case("rowwise", "core", "text")
def word_count(data):
    lines = words = 0
    in_word = False
    for byte in data:
        if byte == 10:
            lines += 1
        if byte in b" \t\n":
            in_word = False
        elif not in_word:
            in_word = True
            words += 1
    return {"lines": lines, "words": words, "bytes": len(data)}


@case("rowwise", "core", "text")
def is_palindrome_phrase(data):
    cleaned = [chr(c).lower() for c in data if chr(c).isalnum()]
    if not cleaned:
        return True
    return cleaned == cleaned[::-1]


@case("rowwise", "core", "text", shift=3)
def caesar_cipher(message, shift):
    out = []
    for code in message.tolist():
        if ord("a") <= code <= ord("z"):
            code = (code - ord("a") + shift) % 26 + ord("a")
        elif ord("A") <= code <= ord("Z"):
            code = (code - ord("A") + shift) % 26 + ord("A")
        out.append(code)
    return out


@case("rowwise", "core", "text")
def brackets_balanced(source):
    closers = {ord(")"): ord("("), ord("]"): ord("["), ord("}"): ord("{")}
    stack = []
    for ch in source:
        if ch in closers.values():
            stack.append(ch)
        elif ch in closers and (not stack or stack.pop() != closers[ch]):
            return False
    return not stack


@case("rowwise", "core", "text")
def longest_unique_substring(s):
    last_seen = {}
    start = best = 0
    for i, ch in enumerate(s):
        if last_seen.get(ch, -1) >= start:
            start = last_seen[ch] + 1
        last_seen[ch] = i
        best = max(best, i - start + 1)
    return best


@case("rowwise", "core", "dna", pattern=b"AC")
def kmp_search(text, pattern):
    failure = [0] * len(pattern)
    k = 0
    for i in range(1, len(pattern)):
        while k and pattern[i] != pattern[k]:
            k = failure[k - 1]
        if pattern[i] == pattern[k]:
            k += 1
        failure[i] = k
    matches, k = [], 0
    for i, ch in enumerate(text):
        while k and ch != pattern[k]:
            k = failure[k - 1]
        if ch == pattern[k]:
            k += 1
        if k == len(pattern):
            matches.append(i - k + 1)
            k = failure[k - 1]
    return matches


def ngrams(tokens, n):
    return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))


@case("rowwise", "core", "word", "word+", max_n=2)
def sentence_bleu(candidate, reference, max_n):
    if len(candidate) == 0:
        return 0.0
    log_precision = 0.0
    for n in range(1, max_n + 1):
        ours, theirs = ngrams(candidate, n), ngrams(reference, n)
        overlap = sum((ours & theirs).values())
        log_precision += math.log((overlap + 1) / (sum(ours.values()) + 1)) / max_n
    brevity = min(1.0, math.exp(1 - len(reference) / len(candidate)))
    return brevity * math.exp(log_precision)


@case("rowwise", "core", "tok")
def byte_pair_encode(ids):
    ids = list(ids)
    while len(ids) >= 2:
        pair = min(pairwise(ids), key=lambda p: MERGES.get(p, float("inf")))
        if pair not in MERGES:
            break
        merged, i = [], 0
        while i < len(ids):
            if i < len(ids) - 1 and (ids[i], ids[i + 1]) == pair:
                merged.append(MERGES[pair])
                i += 2
            else:
                merged.append(ids[i])
                i += 1
        ids = merged
    return ids


@case("rowwise", "core", "text")
def shannon_entropy(data):
    if not len(data):
        return 0.0
    _, counts = np.unique(data, return_counts=True)
    p = counts / counts.sum()
    return float(-np.sum(p * np.log2(p)))


@case("rowwise", "core", "word", k=3)
def top_keywords(tokens, k):
    """The k most frequent tokens that are not stop words, with their counts."""
    counts = Counter(t for t in tokens if t not in STOP_WORDS)
    return counts.most_common(k)


@case("rowwise", "core", "word", query=(1, 4, 7), k1=1.5, b=0.75)
def bm25_score(doc, query, k1, b, average_length=16.0):
    tf = defaultdict(int)
    for token in doc:
        tf[token] += 1
    norm = k1 * (1 - b + b * len(doc) / average_length)
    return sum(IDF[q] * tf[q] * (k1 + 1) / (tf[q] + norm) for q in query)


def count_syllables(word):
    groups = sum(is_vowel for is_vowel, _ in groupby(word, key=lambda c: c in VOWELS))
    if word.endswith(b"e") and groups > 1:
        groups -= 1
    return max(groups, 1)


@case("rowwise", "core", "text")
def flesch_reading_ease(data):
    raw = bytes(data).lower()
    words = raw.split()
    sentences = max(1, raw.count(b".") + raw.count(b"!") + raw.count(b"?"))
    syllables = sum(map(count_syllables, words))
    try:
        return 206.835 - 1.015 * len(words) / sentences - 84.6 * syllables / len(words)
    except ZeroDivisionError:
        return None


@case("rowwise", "core", "digits")
def luhn_valid(number):
    digits = [int(c) - 48 for c in number]
    total = sum(digits[-1::-2])
    for d in digits[-2::-2]:
        total += sum(divmod(2 * d, 10))
    return len(digits) > 1 and total % 10 == 0


@case("rowwise", "core", "roman")
def roman_to_int(numeral):
    total = previous = 0
    for code in reversed(numeral):
        value = ROMAN[chr(code)]
        total += -value if value < previous else value
        previous = value
    return total


@case("rowwise", "core", "u8")
def base64_encode(data):
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
    out = []
    for i in range(0, len(data), 3):
        chunk = [int(b) for b in data[i : i + 3]]
        missing = 3 - len(chunk)
        a, b, c = chunk + [0] * missing
        bits = a << 16 | b << 8 | c
        out.extend(ord(alphabet[bits >> s & 63]) for s in (18, 12, 6, 0)[: 4 - missing])
        out += [ord("=")] * missing
    return out


@case("rowwise", "core", "dna")
def lzw_compress(data):
    table = {(c,): i for i, c in enumerate(b"ACGT")}
    phrase, codes = (), []
    for symbol in data:
        longer = (*phrase, symbol)
        if longer in table:
            phrase = longer
        else:
            codes.append(table[phrase])
            table[longer] = len(table)
            phrase = (symbol,)
    if phrase:
        codes.append(table[phrase])
    return codes


@case("rowwise", "core", "text")
def token_offsets(data):
    spans = []
    pos, end = 0, len(data)
    while pos < end:
        if data[pos] == SPACE:
            pos += 1
            continue
        start = pos
        while pos < end and data[pos] != SPACE:
            pos += 1
        spans.append({"start": start, "end": pos, "numeric": bool(48 <= data[start] <= 57)})
    return spans


@case("rowwise", "core", "text")
def first_unique_character(s):
    counts = [0] * 128
    for c in s:
        counts[c] += 1
    return next((i for i, c in enumerate(s) if counts[c] == 1), None)


@case("jit", "core", "word[n,8]", window=2)
def cooccurrence_matrix(corpus, window):
    counts = np.zeros((20, 20))
    for sentence in corpus:
        for i, centre in enumerate(sentence):
            if centre == 0:
                continue
            for j in range(max(0, i - window), min(len(sentence), i + window + 1)):
                if j != i:
                    counts[centre, sentence[j]] += 1 / abs(i - j)
    return counts


@case("jit", "core", "prob[n,n]", damping=0.85)
def textrank(similarity, damping):
    n = similarity.shape[0]
    weights = similarity / similarity.sum(axis=1, keepdims=True)
    scores = np.full(n, 1 / n)
    for _ in range(100):
        updated = (1 - damping) / n + damping * weights.T @ scores
        if np.abs(updated - scores).sum() < 1e-6:
            return updated
        scores = updated
    return scores
