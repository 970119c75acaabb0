"""Filters, transforms and detectors, on rows of samples."""

import bisect
import cmath
import math
import statistics
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from programs.cases import case

SAVITZKY_GOLAY = np.array([-3, 12, 17, 12, -3]) / 35
SOBEL_X = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])


@case("rowwise", "core", "wave32")
def frame_features(frame):
    if frame.size < 2:
        raise ValueError("frame too short")
    rms = np.sqrt(np.mean(np.square(frame)))
    crossings = np.count_nonzero(np.diff(np.sign(frame)))
    return {"rms": rms, "crest": np.abs(frame).max() / rms, "zcr": crossings / (frame.size - 1)}


class Biquad:
    def __init__(self, cutoff, q=0.7071):
        w = 2 * math.pi * cutoff
        alpha, c = math.sin(w) / (2 * q), math.cos(w)
        self.b = [v / (1 + alpha) for v in ((1 - c) / 2, 1 - c, (1 - c) / 2)]
        self.a = [-2 * c / (1 + alpha), (1 - alpha) / (1 + alpha)]
        self.z1 = self.z2 = 0.0

    def __call__(self, x):
        y = self.b[0] * x + self.z1
        self.z1 = self.b[1] * x - self.a[0] * y + self.z2
        self.z2 = self.b[2] * x - self.a[1] * y
        return y


@case("rowwise", "core", "wave", cutoff=0.1)
def biquad_lowpass(samples, cutoff):
    """A second-order Butterworth section, in transposed direct form II."""
    section = Biquad(cutoff)
    filtered = [section(x) for x in samples]
    return np.asarray(filtered)


@case("rowwise", "core", "wave", frequency=697, rate=8000)
def goertzel_power(samples, frequency, rate):
    coefficient = 2 * math.cos(math.tau * frequency / rate)
    s1 = s2 = 0.0
    for x in samples:
        s1, s2 = x + coefficient * s1 - s2, s1
    return s1**2 + s2**2 - coefficient * s1 * s2


def fft(x):
    n = len(x)
    if n <= 1:
        return x
    even, odd = fft(x[0::2]), fft(x[1::2])
    twiddled = [cmath.exp(-2j * cmath.pi * k / n) * odd[k] for k in range(n // 2)]
    first = [even[k] + twiddled[k] for k in range(n // 2)]
    return first + [even[k] - twiddled[k] for k in range(n // 2)]


@case("rowwise", "core", "wave+")
def magnitude_spectrum(samples):
    size = 1 << (len(samples) - 1).bit_length()
    padded = list(samples) + [0.0] * (size - len(samples))
    spectrum = fft(padded)
    return [abs(z) for z in spectrum[: size // 2 + 1]]


@case("rowwise", "core", "wave+", rate=100.0)
def spectral_centroid(x, rate):
    magnitudes = np.abs(np.fft.rfft(x * np.hamming(len(x))))
    frequencies = np.fft.rfftfreq(len(x), d=1 / rate)
    total = magnitudes.sum()
    return (frequencies * magnitudes).sum() / total if total > 0 else 0.0


@case("rowwise", "core", "wave")
def pitch_period(x):
    if len(x) < 5:
        return None
    centred = x - x.mean()
    acf = np.correlate(centred, centred, mode="full")[len(x) - 1 :]
    rising = np.where(np.diff(acf) > 0)[0]
    if len(rising) == 0:
        return None
    return int(rising[0] + np.argmax(acf[rising[0] :]))


@case("rowwise", "core", "real", half=3, sigmas=2.0)
def hampel_filter(series, half, sigmas):
    cleaned, outliers = series.copy(), []
    for i in range(half, len(series) - half):
        window = series[i - half : i + half + 1].tolist()
        middle = statistics.median(window)
        mad = 1.4826 * statistics.median(abs(v - middle) for v in window)
        if abs(series[i] - middle) > sigmas * mad:
            cleaned[i] = middle
            outliers.append(i)
    return cleaned, outliers


@case("rowwise", "core", "f64", k=4)
def sliding_window_maximum(nums, k):
    candidates, result = deque(), []
    for i, value in enumerate(nums):
        while candidates and nums[candidates[-1]] <= value:
            candidates.pop()
        candidates.append(i)
        if candidates[0] <= i - k:
            candidates.popleft()
        if i >= k - 1:
            result.append(nums[candidates[0]])
    return result


@case("rowwise", "core", "f64")
def running_median(stream):
    seen, medians = [], []
    for value in stream:
        bisect.insort(seen, value)
        mid, odd = divmod(len(seen), 2)
        medians.append(seen[mid] if odd else (seen[mid - 1] + seen[mid]) / 2)
    return medians


@dataclass
class Kalman:
    estimate: float = 0.0
    variance: float = 1.0

    def predict(self, noise):
        self.variance += noise

    def update(self, measurement, noise):
        gain = self.variance / (self.variance + noise)
        self.estimate += gain * (measurement - self.estimate)
        self.variance *= 1 - gain


@case("rowwise", "core", "gappy", q=0.05, r=0.2)
def kalman_with_dropouts(measurements, q, r):
    state, track = Kalman(), []
    for z in measurements:
        state.predict(q)
        if not math.isnan(z):
            state.update(z, r)
        track.append(state.estimate)
    return track, state.variance


@case("rowwise", "core", "gappy")
def interpolate_gaps(y):
    missing = np.isnan(y)
    filled = y.copy()
    t = np.arange(len(y))
    filled[missing] = np.interp(t[missing], t[~missing], y[~missing])
    return filled


@case("rowwise", "core", "wave+")
def savgol_smooth(y):
    half = len(SAVITZKY_GOLAY) // 2
    padded = np.pad(y, half, mode="edge")
    smooth = np.convolve(padded, SAVITZKY_GOLAY, mode="valid")
    return smooth, np.std(y - smooth)


def linear_to_ulaw(sample, bias=0x84, clip=32635):
    sign = 0x80 if sample < 0 else 0
    magnitude = min(abs(sample), clip) + bias
    exponent = magnitude.bit_length() - 8
    mantissa = (magnitude >> (exponent + 3)) & 0x0F
    return ~(sign | exponent << 4 | mantissa) & 0xFF


@case("rowwise", "core", "pcm")
def mu_law_encode(pcm):
    encoded = np.zeros(len(pcm), dtype=np.uint8)
    for i in range(len(pcm)):
        encoded[i] = linear_to_ulaw(int(pcm[i]))
    return encoded


@case("rowwise", "core", "f64")
def haar_decompose(signal):
    approx, details = list(signal), []
    while len(approx) > 1:
        if len(approx) % 2:
            approx.append(approx[-1])
        pairs = list(zip(approx[::2], approx[1::2], strict=True))
        details.append([(a - b) / 2 for a, b in pairs])
        approx = [(a + b) / 2 for a, b in pairs]
    return approx, details


@case("rowwise", "core", "real", drift=0.5, threshold=4.0)
def cusum_alarms(x, drift, threshold):
    def alarms():
        high = low = 0
        for t, (before, after) in enumerate(pairwise(x), start=1):
            high = max(0, high + after - before - drift)
            low = max(0, low - after + before - drift)
            if high > threshold or low > threshold:
                yield t, 1 if high > threshold else -1
                high = low = 0

    return list(alarms())


@case("rowwise", "core", "wave", order=3)
def permutation_entropy(x, order):
    patterns = {}
    for i in range(len(x) - order + 1):
        key = tuple(sorted(range(order), key=lambda j: x[i + j]))
        patterns[key] = patterns.get(key, 0) + 1
    total = sum(patterns.values())
    entropy = -sum(c / total * math.log(c / total) for c in patterns.values())
    return entropy / math.log(math.factorial(order))


@case("rowwise", "core", "wave", order=3)
def levinson_durbin(x, order):
    assert len(x) > order, "need more samples than coefficients"
    r = [np.dot(x[: len(x) - lag], x[lag:]) for lag in range(order + 1)]
    a, error = [1.0], r[0]
    for m in range(1, order + 1):
        k = -sum(a[j] * r[m - j] for j in range(m)) / error
        a.append(0.0)
        a = [a[j] + k * a[m - j] for j in range(m + 1)]
        error *= 1 - k * k
    return a, error


@case("jit", "core", "wave[n]", "wave[n]", taps=4, mu=0.5)
def normalized_lms(x, desired, taps, mu):
    weights = np.zeros(taps)
    errors = np.zeros(len(x))
    for n in range(taps, len(x)):
        recent = x[n - taps : n][::-1]
        errors[n] = desired[n] - weights @ recent
        power = recent @ recent
        if power > 0.5:
            weights += mu * errors[n] * recent / power
    return weights, errors


@case("jit", "core", "u8[n,8]", threshold=300)
def sobel_edges(image, threshold):
    height, width = image.shape
    edges = np.zeros((height, width), dtype=bool)
    for r in range(1, height - 1):
        for c in range(1, width - 1):
            patch = image[r - 1 : r + 2, c - 1 : c + 2]
            gx, gy = np.sum(patch * SOBEL_X), np.sum(patch * SOBEL_X.T)
            if gx**2 + gy**2 > threshold**2:
                edges[r, c] = True
    return edges


@case("jit", "core", "prob[n,6]")
def floyd_steinberg(gray):
    img = gray.copy()
    rows, cols = img.shape
    for y in range(rows):
        for x in range(cols):
            new = 1.0 if img[y, x] > 0.5 else 0.0
            error = img[y, x] - new
            img[y, x] = new
            for dy, dx, share in ((0, 1, 7), (1, -1, 3), (1, 0, 5), (1, 1, 1)):
                if y + dy < rows and 0 <= x + dx < cols:
                    img[y + dy, x + dx] += error * share / 16
    return (img * 255).astype(np.uint8)
