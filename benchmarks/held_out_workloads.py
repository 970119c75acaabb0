"""Ten workloads of the same mix as `wider_workloads.py`, to time before any tuning for them.

    python benchmarks/race.py benchmarks/held_out_workloads.py --peers numba

They show whether gains on the other workloads carry over to code that the compiler has not met.
"""

import math
from itertools import pairwise

import numpy as np
from numba import prange
from wider.common import (
    CHUNKS,
    OnListsOfLists,
    OnRecords,
    longest_row,
    packed,
    random_walk,
    rows_of_chunk,
    workloads_in,
)
from workloads import Workload, expert, in_order


class response_times(OnRecords, Workload):
    """The worst response time of each of a processor's tasks, most urgent first, or -1 if late."""

    style = "loop"
    scale = 0.05
    shapes = ("short", "medium", "tiny", "sparse")  # the work is quadratic in a row's length
    fields = ("period", "cost")

    def columns(self, batch):
        period = 1000 + random_walk(batch, batch.rng.integers(100, 5000, batch.size))
        load = batch.uniform(0.1, 1.5, "float64") / batch.lengths[batch.row_ids]
        return [period.astype(np.int32), np.ceil(period * load).astype(np.int32)]

    @staticmethod
    def row(tasks):
        times = []
        for i, task in enumerate(tasks):
            response = task.cost
            while response <= task.period:
                demand = task.cost
                for urgent in tasks[:i]:
                    demand += math.ceil(response / urgent.period) * urgent.cost
                if demand == response:
                    break
                response = demand
            times.append(response if response <= task.period else -1)
        return times

    @staticmethod
    @expert
    def kernel(off, periods, costs):
        out = np.empty_like(costs)
        for r in prange(len(off) - 1):
            lo, hi = off[r], off[r + 1]
            period, cost, times, response = periods[lo:hi], costs[lo:hi], out[lo:hi], 0.0
            for i in range(len(times)):
                response += cost[i]  # a task ends no sooner than this after the one before it
                while response <= period[i]:
                    demand = np.float64(cost[i])
                    for j in range(i):
                        demand += np.ceil(response / period[j]) * cost[j]
                    if demand == response:
                        break
                    response = demand
                times[i] = np.int32(response) if response <= period[i] else -1
        return out


class first_alarm(Workload):
    """The first part at which a machine's control chart breaks one of three run rules, or -1."""

    style = "loop"
    scale = 0.75

    def columns(self, batch):
        return [25 + 0.02 * batch.normal("float64")]

    @staticmethod
    def row(diameters, nominal=25.0, sigma=0.02):
        z = (diameters - nominal) / sigma
        for i in range(len(z)):
            if abs(z[i]) > 3:
                return i
            for side in (1, -1):
                if i >= 2 and np.count_nonzero(side * z[i - 2 : i + 1] > 2) >= 2:
                    return i
                if i >= 8 and all(side * z[j] > 0 for j in range(i - 8, i + 1)):
                    return i
        return -1

    @staticmethod
    @in_order
    def kernel(off, diameters):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            x, first = diameters[off[r] : off[r + 1]], -1
            above = below = high = low = 0  # a bit for each recent part
            for i in range(len(x)):
                error = x[i] - 25.0
                above, below = (2 * above + (error > 0)) & 511, (2 * below + (error < 0)) & 511
                high, low = (2 * high + (error > 0.04)) & 7, (2 * low + (error < -0.04)) & 7
                two_of_three = (high & (high - 1) | low & (low - 1)) != 0
                if (abs(error) > 0.06) | two_of_three & (i >= 2) | (max(above, below) == 511):
                    first = i
                    break
            out[r] = first
        return out


AGAIN, HARD, GOOD, EASY = range(4)
FIRST_STABILITY = np.array([0.5, 1.4, 3.7, 13.8])
GROWTH = math.exp(1.65) * np.array([0, 0.23, 1, 2.9])


class card_stability(Workload):
    """For how many days a learner will likely recall a flashcard, from the log of its reviews."""

    style = "loop"
    scale = 0.075

    def columns(self, batch):
        grades = batch.rng.choice(4, batch.size, p=[0.12, 0.1, 0.7, 0.08]).astype(np.int8)
        return [grades, batch.rng.geometric(0.1, batch.size).astype(np.int32)]

    @staticmethod
    def row(grades, days_waited):
        if len(grades) == 0:
            return 0.0
        stability = FIRST_STABILITY[grades[0]]
        difficulty = 5.2 - 1.2 * (grades[0] - GOOD)
        for grade, days in zip(grades[1:], days_waited[1:]):
            recall = (1 + 19 / 81 * days / stability) ** -0.5
            if grade == AGAIN:
                relearned = 2.1 * difficulty**-0.08 * ((stability + 1) ** 0.32 - 1)
                stability = min(stability, relearned * math.exp(1.6 * (1 - recall)))
            else:
                gain = (11 - difficulty) * stability**-0.14 * (math.exp(1.05 * (1 - recall)) - 1)
                stability *= 1 + GROWTH[grade] * gain
            difficulty = 0.03 * 5.2 + 0.97 * (difficulty - 0.9 * (grade - GOOD))
            difficulty = min(max(difficulty, 1), 10)
        return stability

    @staticmethod
    @expert
    def kernel(off, grades, days_waited):
        out = np.zeros(len(off) - 1)
        for r in prange(len(out)):
            grade, days = grades[off[r] : off[r + 1]], days_waited[off[r] : off[r + 1]]
            if len(grade) == 0:
                continue
            stability, difficulty = FIRST_STABILITY[grade[0]], 5.2 - 1.2 * (grade[0] - GOOD)
            for i in range(1, len(grade)):  # a logarithm and an exponential are quicker than `**`
                lost = 1 - math.sqrt(stability / (stability + 19 / 81 * days[i]))
                if grade[i] == AGAIN:
                    kept = math.exp(0.32 * math.log(stability + 1)) - 1
                    factor = 2.1 * math.exp(1.6 * lost - 0.08 * math.log(difficulty))
                    stability = min(stability, kept * factor)
                else:
                    factor = GROWTH[grade[i]] * (11 - difficulty) * (math.exp(1.05 * lost) - 1)
                    stability += factor * math.exp(0.86 * math.log(stability))
                difficulty = 0.03 * 5.2 + 0.97 * (difficulty - 0.9 * (grade[i] - GOOD))
                difficulty = min(max(difficulty, 1.0), 10.0)
            out[r] = stability
        return out


PERCENT, PLUS, SPACE = b"%+ "
HEX_VALUES = np.full(256, -1, np.int16)
HEX_VALUES[list(b"0123456789ABCDEFabcdef")] = [*range(16), *range(10, 16)]


class unquote_query(Workload):
    """The bytes of a search query from a web log, with its URL escapes undone."""

    style = "loop"
    scale = 0.4

    def columns(self, batch):
        pieces = [*"etaoinshrdlu2019++" * 3, "%20", "%2F", "%2c", "%C3%A9", "%"]
        text = "".join(batch.rng.choice(pieces, batch.size)).encode()
        return [np.frombuffer(text, np.uint8)[: batch.size].copy()]

    @staticmethod
    def row(query):
        decoded = []
        i = 0
        while i < len(query):
            if query[i] == PERCENT and i + 2 < len(query):
                high, low = HEX_VALUES[query[i + 1]], HEX_VALUES[query[i + 2]]
                if high >= 0 and low >= 0:
                    decoded.append(16 * high + low)
                    i += 3
                    continue
            decoded.append(SPACE if query[i] == PLUS else query[i])
            i += 1
        return np.array(decoded, dtype=np.uint8)

    @staticmethod
    @in_order
    def decode(off, text, counts, spaced):
        one, two = np.uint64(1), np.uint64(2)  # unsigned positions need no test for wrapping round
        for r in prange(len(off) - 1):
            source, target, end = np.uint64(off[r]), np.uint64(off[r]), np.uint64(off[r + 1])
            while source < end:
                byte = text[source]
                spaced[target] = SPACE if byte == PLUS else byte
                if byte == PERCENT and source + two < end:
                    value = 16 * HEX_VALUES[text[source + one]] | HEX_VALUES[text[source + two]]
                    if value >= 0:
                        spaced[target] = value
                        source += two
                source, target = source + one, target + one
            counts[r + 1] = np.int64(target) - off[r]

    @classmethod
    def kernel(cls, off, text):
        counts, spaced = np.zeros(len(off), np.int64), np.empty_like(text)
        cls.decode(off, text, counts, spaced)
        return packed(off, counts, spaced)


CANDIDATES = 6


class ranked_choice(OnListsOfLists, Workload):
    """Who wins a ward by instant run-off, or -1. Each ballot lists some candidates, best first."""

    style = "python"
    scale = 0.125

    def columns(self, batch):
        appeal = batch.rng.gumbel(np.linspace(1, 0, CANDIDATES), 1, (batch.size, CANDIDATES))
        marks = batch.rng.integers(1, CANDIDATES + 1, batch.size)
        choices = np.argsort(-appeal, axis=1)[np.arange(CANDIDATES) < marks[:, None]]
        return [np.concatenate([[0], np.cumsum(marks)]), choices.astype(np.int8)]

    @staticmethod
    def row(ballots):
        standing = np.ones(CANDIDATES, dtype=bool)
        while standing.any():
            votes = np.zeros(CANDIDATES, dtype=np.int64)
            for ballot in ballots:
                for choice in ballot:
                    if standing[choice]:
                        votes[choice] += 1
                        break
            if 2 * votes.max() > votes.sum():
                return votes.argmax()
            remaining = np.flatnonzero(standing)
            standing[remaining[votes[remaining].argmin()]] = False
        return -1

    @staticmethod
    @in_order
    def kernel(off, inner, choices):
        out = np.empty(len(off) - 1, np.int64)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            piles = np.empty((CANDIDATES, longest_row(off, first, last)), np.int64)
            votes = np.empty(CANDIDATES, np.int64)
            for r in range(first, last):
                for c in range(CANDIDATES):
                    votes[c] = 0
                for ballot in range(off[r], off[r + 1]):
                    choice = np.uint8(choices[inner[ballot]])
                    piles[choice, votes[choice]] = ballot
                    votes[choice] += 1
                winner, live = -1, off[r + 1] - off[r]
                while live:
                    most, fewest = 0, 1 << 62  # each is a count with its candidate in the low byte
                    for c in range(CANDIDATES):
                        most = max(most, votes[c] << 8 | c)
                        fewest = min(fewest, (votes[c] << 8 | c) & ((1 << 62) - 1))
                    if 2 * (most >> 8) > live:
                        winner = most & 255
                        break
                    loser, moved = fewest & 255, fewest >> 8
                    votes[loser], live = -1, live - moved
                    for k in range(moved):  # only the loser's pile is counted again
                        ballot = piles[loser, k]
                        for at in range(inner[ballot] + 1, inner[ballot + 1]):
                            choice = np.uint8(choices[at])
                            if votes[choice] >= 0:
                                piles[choice, votes[choice]] = ballot
                                votes[choice] += 1
                                live += 1
                                break
                out[r] = winner
        return out


class fatigue_damage(Workload):
    """The damage that a history of stresses does to a weld, by rainflow count and Miner's rule."""

    style = "python"
    scale = 0.25

    def columns(self, batch):
        return [80 + 30 * batch.normal("float64")]

    @staticmethod
    def row(stresses):
        turns = []
        damage = 0.0
        for stress in stresses:
            if len(turns) >= 2 and (turns[-1] - turns[-2]) * (stress - turns[-1]) >= 0:
                turns[-1] = stress
            else:
                turns.append(stress)
            while len(turns) >= 4:
                a, b, c, d = turns[-4:]
                if abs(b - c) > min(abs(a - b), abs(c - d)):
                    break
                damage += (abs(b - c) / 90) ** 3
                del turns[-3:-1]
        for start, end in pairwise(turns):  # what never closed counts as half cycles
            damage += 0.5 * (abs(end - start) / 90) ** 3
        return damage

    @staticmethod
    @expert
    def kernel(off, stresses):
        out = np.zeros(len(off) - 1)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            turns = np.empty(longest_row(off, first, last))
            for r in range(first, last):
                x = stresses[off[r] : off[r + 1]]
                if len(x) < 2:
                    continue
                turns[0], count, rising = x[0], 1, x[1] > x[0]
                for i in range(2, len(x)):  # finding the turns first takes no branches
                    turns[np.uint64(count)], rises = x[i - 1], x[i] > x[i - 1]
                    count, rising = count + (rises != rising), rises
                turns[count], top, cubes = x[-1], 0, 0.0
                for i in range(count + 1):  # the stack overwrites the turns that have been read
                    d = turns[i]
                    while top >= 3:
                        b, c = turns[np.uint64(top - 2)], turns[np.uint64(top - 1)]
                        if abs(b - c) > min(abs(turns[np.uint64(top - 3)] - b), abs(c - d)):
                            break
                        cubes, top = cubes + abs(b - c) ** 3, top - 2
                    turns[np.uint64(top)] = d
                    top += 1
                for i in range(top - 1):
                    cubes += 0.5 * abs(turns[i + 1] - turns[i]) ** 3
                out[r] = cubes / 90**3
        return out


class shear_velocity(OnRecords, Workload):
    """The mean speed of shear waves through the top 30 m of a borehole, from blow counts."""

    scale = 0.25
    fields = ("metres", "blows", "is_clay")

    def columns(self, batch):
        metres = batch.uniform(10, 60, "float64") / batch.lengths[batch.row_ids]
        blows = batch.rng.integers(2, 51, batch.size, dtype=np.int32)
        return [metres, blows, batch.rng.random(batch.size) < 0.4]

    def whole(self, sr):
        def velocity(layers):
            speed = np.where(layers.is_clay, 100, 80) * layers.blows ** (1 / 3)
            top = np.cumsum(layers.metres, axis=1) - layers.metres
            within = np.clip(30 - top, 0, layers.metres)
            return np.sum(within, axis=1) / np.sum(within / speed, axis=1)

        return velocity

    @staticmethod
    @expert
    def kernel(off, thicknesses, blow_counts, clays):
        out = np.empty(len(off) - 1)
        paces = np.zeros((256, 2))  # blow counts are small, so most of their roots are looked up
        for blows in range(1, 256):
            paces[blows, 0], paces[blows, 1] = blows ** (-1 / 3) / 80, blows ** (-1 / 3) / 100
        for r in prange(len(out)):
            lo, hi = off[r], off[r + 1]
            metres, count, is_clay = thicknesses[lo:hi], blow_counts[lo:hi], clays[lo:hi]
            left, seconds = 30.0, 0.0
            for i in range(len(metres)):
                if 0 < count[i] < 256:
                    pace = paces[count[i], np.uint8(is_clay[i])]
                else:
                    pace = count[i] ** (-1 / 3) / (100 if is_clay[i] else 80)
                seconds += min(left, metres[i]) * pace
                left -= metres[i]
                if left <= 0:
                    break
            out[r] = (30 - max(left, 0.0)) / seconds
        return out


DRUM_CHANNEL = 9


class melody_steps(OnRecords, Workload):
    """The semitones, up to an octave, between the notes of a MIDI track, leaving out the drums."""

    scale = 0.25
    fields = ("channel", "pitch", "velocity")

    def columns(self, batch):
        channel = np.where(batch.rng.random(batch.size) < 0.2, DRUM_CHANNEL, 0)
        velocity = batch.rng.integers(40, 128, batch.size) * (batch.rng.random(batch.size) < 0.5)
        pitch = batch.rng.binomial(127, 0.5, batch.size)
        return [column.astype(np.uint8) for column in (channel, pitch, velocity)]

    def whole(self, sr):
        def steps(events):
            notes = events[(events.velocity > 0) & (events.channel != DRUM_CHANNEL)]
            return np.clip(np.diff(notes.pitch.astype(np.int8), axis=1), -12, 12)

        return steps

    @staticmethod
    @in_order
    def kernel(off, channels, pitches, velocities):
        counts = np.zeros(len(off), np.int64)
        for r in prange(len(off) - 1):
            channel, velocity = channels[off[r] : off[r + 1]], velocities[off[r] : off[r + 1]]
            count = 0
            for i in range(len(channel)):
                count += (velocity[i] > 0) & (channel[i] != DRUM_CHANNEL)
            counts[r + 1] = max(count - 1, 0)
        new = np.cumsum(counts)
        out = np.empty(new[-1], np.int8)
        for r in prange(len(off) - 1):
            steps, at, target = out[new[r] : new[r + 1]], np.uint64(off[r]), np.uint64(0)
            if len(steps) == 0:
                continue
            while (velocities[at] == 0) | (channels[at] == DRUM_CHANNEL):
                at += np.uint64(1)
            previous = np.int64(pitches[at])
            while target < len(steps):
                at += np.uint64(1)
                step = np.int64(pitches[at]) - previous
                is_note = (velocities[at] > 0) & (channels[at] != DRUM_CHANNEL)
                steps[target] = max(-12, min(12, step))
                previous, target = previous + step * is_note, target + np.uint64(is_note)
        return out


class arm_reach_grad(Workload):
    """Gradient of how far jointed arms miss their targets, by the angle of each joint."""

    style = "grad"
    scale = 0.125

    def columns(self, batch):
        links = batch.uniform(0.5, 1.5, "float64") / batch.lengths[batch.row_ids]
        return [0.4 * batch.normal("float64"), links, *batch.rng.uniform(-1, 1, (2, batch.rows))]

    @staticmethod
    def arm_cost(angles, links, target_x, target_y):
        x = y = heading = strain = 0.0
        for angle, link in zip(angles, links):
            heading += angle
            x += link * math.cos(heading)
            y += link * math.sin(heading)
            if abs(angle) > 0.6:
                strain += (abs(angle) - 0.6) ** 2
        return math.hypot(x - target_x, y - target_y) + 10 * strain

    def serrate(self):
        import serrate as sr

        cost = sr.rowwise(self.arm_cost)
        gradient = sr.grad(lambda angles, *rest: np.sum(cost(angles, *rest)))
        arrays = [*map(self.batch.serrate, self.data[:2]), *map(sr.array, self.data[2:])]
        return lambda: gradient(*arrays)

    @staticmethod
    @expert
    def kernel(off, angles, links, target_x, target_y):
        out = np.empty_like(angles)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            joint_y = np.empty(longest_row(off, first, last))
            for r in range(first, last):
                lo, hi = off[r], off[r + 1]
                angle, link, g = angles[lo:hi], links[lo:hi], out[lo:hi]
                x = y = heading = 0.0
                for i in range(len(g)):
                    g[i], joint_y[i] = x, y
                    heading += angle[i]
                    x, y = x + link[i] * math.cos(heading), y + link[i] * math.sin(heading)
                miss_x, miss_y = x - target_x[r], y - target_y[r]
                scale = 1 / math.sqrt(miss_x * miss_x + miss_y * miss_y)
                for i in range(len(g)):  # a joint swings the tip at right angles to the line to it
                    swing = miss_y * (x - g[i]) - miss_x * (y - joint_y[i])
                    g[i] = scale * swing + 20 * (angle[i] - min(max(angle[i], -0.6), 0.6))
        return out


class race_ranking_grad(Workload):
    """Gradient of the Plackett-Luce loss of many races' finishing orders, by each runner's form."""

    style = "grad"
    scale = 0.5
    form = np.random.default_rng(0).standard_normal(2000)

    def columns(self, batch):
        # Each race takes evenly spaced runners, so that none is in it twice unless it is huge.
        place = np.arange(batch.size) - batch.offsets[batch.row_ids]
        winners = batch.rng.integers(0, len(self.form), batch.rows)
        return [((winners[batch.row_ids] + 773 * place) % len(self.form)).astype(np.int32)]

    @staticmethod
    def race_loss(finishers, *, form):
        loss = still_racing = 0.0
        for runner in reversed(finishers):
            strength = math.exp(form[runner])
            still_racing += strength
            loss -= math.log(strength / still_racing)
        return loss

    def serrate(self):
        import serrate as sr

        loss = sr.rowwise(self.race_loss)
        gradient = sr.grad(lambda form, races: np.sum(loss(races, form=form)))
        races = self.batch.serrate(self.data[0])
        return lambda: gradient(self.form, races)

    @staticmethod
    @expert
    def kernel(off, finishers, form):
        strengths, by_chunk = np.exp(form), np.empty((CHUNKS, len(form)))
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            by_form, shares = by_chunk[chunk], np.empty(longest_row(off, first, last))
            by_form[:] = 0
            for r in range(first, last):
                runners, still_racing, share = finishers[off[r] : off[r + 1]], 0.0, 0.0
                for i in range(len(runners) - 1, -1, -1):
                    still_racing += strengths[np.uint32(runners[np.uint64(i)])]
                    shares[np.uint64(i)] = 1 / still_racing
                for i in range(len(runners)):
                    runner, share = np.uint32(runners[i]), share + shares[i]
                    by_form[runner] += strengths[runner] * share - 1
        return by_chunk.sum(axis=0)

    def numba(self):
        return lambda: self.kernel(self.off, *self.data, self.form)


WORKLOADS = workloads_in(globals())
