"""Loops over rows of bytes."""

import numpy as np
from numba import prange
from workloads import Workload, in_order

from wider.common import random_bases


class first_bad_utf8(Workload):
    """Where the first sequence with a wrong lead or continuation byte starts, or -1."""

    style = "loop"

    def columns(self, batch):
        letters = batch.rng.choice(list("etaoin shrdlu.,ETA" * 4 + "éß€語🙂"), batch.size)
        text = np.frombuffer("".join(letters).encode(), np.uint8)[: batch.size].copy()
        text[batch.rng.random(batch.size) < 0.0005] = 0xFF
        return [text]

    @staticmethod
    def row(data):
        i = 0
        while i < len(data):
            lead = data[i]
            if lead < 0x80:
                i += 1
                continue
            if 0xC2 <= lead <= 0xDF:
                size = 2
            elif 0xE0 <= lead <= 0xEF:
                size = 3
            elif 0xF0 <= lead <= 0xF4:
                size = 4
            else:
                return i
            for k in range(i + 1, i + size):
                if k >= len(data) or data[k] & 0xC0 != 0x80:
                    return i
            i += size
        return -1


A, C, G, T = b"ACGT"


class first_protein(Workload):
    """The codons from a transcript's first ATG to the next stop in that frame, or 0."""

    style = "loop"
    scale = 2

    def columns(self, batch):
        return [random_bases(batch)]

    @staticmethod
    def row(bases):
        for start in range(len(bases) - 2):
            if bases[start] == A and bases[start + 1] == T and bases[start + 2] == G:
                break
        else:
            return 0
        for i in range(start + 3, len(bases) - 2, 3):
            if (bases[i], bases[i + 1], bases[i + 2]) in ((T, A, A), (T, A, G), (T, G, A)):
                return (i - start) // 3
        return 0

    @staticmethod
    @in_order
    def kernel(off, bases):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            b = bases[off[r] : off[r + 1]]
            start, codons = len(b), 0
            for i in range(len(b) - 2):  # `&` leaves one branch a step, and that one is rare
                if (b[i] == A) & (b[i + 1] == T) & (b[i + 2] == G):
                    start = i
                    break
            for i in range(start + 3, len(b) - 2, 3):
                second, third = b[i + 1], b[i + 2]
                ending = (second == A) & ((third == A) | (third == G)) | (second == G) & (
                    third == A
                )
                if (b[i] == T) & ending:
                    codons = (i - start) // 3
                    break
            out[r] = codons
        return out


class decode_postings(Workload):
    """The document ids in a search index's posting list, stored as gaps in base-128 varints."""

    style = "loop"

    def columns(self, batch):
        continues = batch.rng.random(batch.size) < 0.3
        continues[::3] = continues[batch.offsets[1:] - 1] = False
        return [(batch.rng.integers(1, 128, batch.size) + 128 * continues).astype(np.uint8)]

    @staticmethod
    def row(data):
        documents = []
        document = gap = shift = 0
        for byte in data:
            gap |= int(byte & 0x7F) << shift
            if byte & 0x80:
                shift += 7
            else:
                document += gap
                documents.append(document)
                gap = shift = 0
        return documents

    @staticmethod
    @in_order
    def kernel(off, data):
        counts = np.zeros(len(off), np.int64)
        for r in prange(len(off) - 1):
            row, count = data[off[r] : off[r + 1]], 0
            for i in range(len(row)):
                count += row[i] < 0x80
            counts[r + 1] = count
        new = np.cumsum(counts)
        out = np.empty(new[-1], np.int64)
        for r in prange(len(off) - 1):
            row, target, document, shift = data[off[r] : off[r + 1]], new[r], 0, 0
            for i in range(len(row)):  # branch-free: a row's last byte always ends a number
                byte = np.int64(row[i])
                document += (byte & 0x7F) << shift
                out[target] = document
                target += 1 - (byte >> 7)
                shift = (shift + 7) * (byte >> 7)
        return out


def crc_table():
    table = np.arange(256)
    for _ in range(8):
        table = np.where(table & 1, (table >> 1) ^ 0xEDB88320, table >> 1)
    return table


CRC_TABLE = crc_table()


class packet_crc(Workload):
    """The CRC-32 of each packet from a sensor."""

    style = "loop"

    def columns(self, batch):
        return [batch.rng.integers(0, 256, batch.size, dtype=np.uint8)]

    @staticmethod
    def row(packet):
        crc = 0xFFFFFFFF
        for byte in packet:
            crc = CRC_TABLE[(crc ^ int(byte)) & 0xFF] ^ (crc >> 8)
        return crc ^ 0xFFFFFFFF

    @staticmethod
    @in_order
    def kernel(off, data):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            packet, crc = data[off[r] : off[r + 1]], 0xFFFFFFFF
            for i in range(len(packet)):
                crc = CRC_TABLE[(crc ^ np.int64(packet[i])) & 0xFF] ^ (crc >> 8)
            out[r] = crc ^ 0xFFFFFFFF
        return out


STEP_SIZES = np.round(np.geomspace(7, 32767, 89)).astype(np.int64)
INDEX_CHANGES = np.array([-1, -1, -1, -1, 2, 4, 6, 8])


def adpcm_moves():
    """At `16 * index + code`: the change in the sample, and 16 times the next index."""
    index, code = np.divmod(np.arange(89 * 16), 16)
    change = ((2 * (code & 7) + 1) * STEP_SIZES[index] >> 3) * np.where(code & 8, -1, 1)
    following = 16 * np.clip(index + INDEX_CHANGES[code & 7], 0, 88)
    return change.astype(np.int32), following.astype(np.uint16)


SAMPLE_CHANGES, NEXT_STATES = adpcm_moves()


class decode_adpcm(Workload):
    """The 16-bit samples of a sound clip, stored as adaptive differences of four bits each."""

    style = "loop"
    scale = 0.75

    def columns(self, batch):
        sizes = np.minimum(batch.rng.geometric(0.35, (2, batch.size)) - 1, 7)
        low, high = sizes + 8 * batch.rng.integers(0, 2, sizes.shape)
        return [(low + 16 * high).astype(np.uint8)]

    @staticmethod
    def row(clip):
        samples = []
        sample = index = 0
        for byte in clip:
            for code in (int(byte) & 15, int(byte) >> 4):
                change = (2 * (code & 7) + 1) * STEP_SIZES[index] >> 3
                sample += -change if code & 8 else change
                sample = max(-32768, min(32767, sample))
                index = max(0, min(88, index + INDEX_CHANGES[code & 7]))
                samples.append(sample)
        return np.array(samples, dtype=np.int16)

    @staticmethod
    @in_order
    def kernel(off, data):
        out = np.empty(2 * len(data), np.int16)
        for r in prange(len(off) - 1):
            clip, samples = data[off[r] : off[r + 1]], out[2 * off[r] : 2 * off[r + 1]]
            sample, state = 0, np.uint16(0)
            for i in range(len(clip)):
                for half in range(2):
                    move = np.uint32(state + (clip[i] >> 4 * half & 15))
                    sample = max(-32768, min(32767, sample + SAMPLE_CHANGES[move]))
                    samples[2 * i + half], state = sample, NEXT_STATES[move]
        return out
