"""How the adaptive proposal learns from warm-up."""

import copy

import attrs
import numpy as np

from probkit.core.kernel import Window
from probkit.core.tuning import step_factor, typical_chains
from probkit.engine import Array, tree
from probkit.proposals.adaptation.clusters import StudentMixture, most_clusters
from probkit.proposals.adaptation.fitting import best_mixture
from probkit.proposals.adaptation.frame import Frame
from probkit.proposals.adaptation.trail import Trail

FRESH, TURN, WALK, PROBE, COORDINATE = range(5)

#: The least share of each move, so that a poor fit cannot stop a chain, and a good one is noticed.
_FLOORS = np.array([0.05, 0.05, 0.08, 0.0, 0.04])
#: The most that one update changes a coordinate's scale by, and the tries that it needs.
_LEAP, _TRIES = 30.0, 5
#: Warm-up is lengthened to at most this many times its default, for 16 chains or more.
_PATIENCE = 16
#: Clusters are fitted again once warm-up has grown by this factor.
_REFIT = 1.3


@attrs.frozen(eq=False)
class Tuning:
    """All that the compiled proposal reads."""

    #: The probability of each move.
    weights: Array
    #: The step of each coordinate by itself.
    scales: Array
    frame: Frame
    mixture: StudentMixture
    #: The sizes of the random walk and of the Crank-Nicolson step, in the frame.
    stride: float
    turn: float
    #: Each of those steps is shrunk by up to this much in its log, to fit where a target narrows.
    jitter: float = 0.0


class Learner(tree.Offstage):
    """What warm-up remembers between windows. Its arrays are replaced, never changed in place."""

    def __init__(self, integers: Array, local: bool, delay: float) -> None:
        self.integers, self._local, self._size = integers, local, len(integers)
        self._delay = delay
        #: How many more steps a default warm-up should take, if it were to end now.
        self.more_warmup = 0
        self._trail = Trail(integers)
        #: For each move and then each coordinate: tries and summed acceptance, since its update.
        self._tallies = np.zeros((2, COORDINATE + self._size))
        self._found = np.zeros(self._size, bool)
        #: For each move: fading sums of its tries, and of the squared distance that it gained.
        self._gains = np.zeros((2, COORDINATE + 1))
        #: The acceptance of a step of no length, which is below 1 if the density is noisy.
        self._ceiling: float | None = None
        self._fitted_at = self._planned = 0
        self._standard = StudentMixture.standard(self._size)

    def copy(self) -> "Learner":
        return copy.copy(self)

    def guess(self) -> Tuning:
        """Return the tuning to start from."""
        size, scales = self._size, np.where(self.integers, 1.0, 0.3)
        frame = Frame.diagonal(np.zeros(size), scales)
        weights, stride = np.array([0.0, 0.0, 0.2, 0.1, 0.7]), float(2.38 / np.sqrt(size))
        return Tuning(weights, scales, frame, self._standard, stride, min(stride / 2, 1.0))

    def learn(self, tuning: Tuning, window: Window) -> Tuning:
        """Take in a window, and return the tuning for the next."""
        self._planned = self._planned or window.total
        if not np.isfinite(window.log_prob[:, -1]).any():  # look further for the support
            return attrs.evolve(tuning, scales=np.minimum(2 * tuning.scales, 1e100))
        chains, last = typical_chains(window), window.done >= window.total
        moves, rates = window.stats["move"][chains], window.stats["acceptance_rate"][chains]
        x = window.x[chains]
        jumps = (x[:, 1:] - x[:, :-1]) ** 2
        self._trail = self._trail.add(window, jumps.sum(axis=(0, 1)))
        x, log_prob = self._trail.typical()
        variance = x.var(axis=0)
        tuning = self._steer(tuning, moves, rates, np.sqrt(variance))
        if not (len(x) >= 4 and np.all(variance < 1e250)):
            return tuning
        variance = variance + (tuning.scales / 100) ** 2
        worth = self._trail.worth(variance)
        self._score(moves[:, 1:], jumps @ (1 / variance))
        tuning = self._refit(tuning, x, log_prob, worth, window)
        self.more_warmup = self._shortfall(tuning, worth, window) if last else 0
        final = last and not self.more_warmup
        return attrs.evolve(tuning, weights=self._weights(tuning, worth, final))

    def _steer(self, tuning: Tuning, moves: Array, rates: Array, spread: Array) -> Tuning:
        """Move each step size towards its best acceptance rate, once it has had enough tries."""
        own, length = moves >= 0, self._tallies.shape[1]
        new = [np.bincount(moves[own], weights, length) for weights in (None, rates[own])]
        tries, sums = self._tallies + new
        needed = _TRIES * np.concatenate([np.full(COORDINATE, 4), 1 + 2 * self._found])
        ready, rate = tries >= needed, sums / np.maximum(tries, 1)
        if tries[PROBE] >= 5 and rate[PROBE] > 0.99:
            self._ceiling = 1.0
        elif ready[PROBE]:
            self._ceiling = max((rate[PROBE] + (self._ceiling or rate[PROBE])) / 2, 0.02)
        self._tallies = np.array([tries, sums]) * ~ready
        rate = np.minimum(rate / (self._ceiling or 1.0), 1 - 1e-12)

        # A normal accepts steps of s standard deviations at the rate 2 / pi * arctan(2 / s). The
        # goal is below 1/2, which is the rate of any step that is small beside a long slope.
        change = np.tan(np.pi / 2 * rate[COORDINATE:]) / np.tan(np.pi / 2 * 0.35)
        if self._trail.climb > 20 * self._size:
            change = np.where(change > 1, 4 * change, change)
        hint = np.where(spread > 0, spread / tuning.scales, 1.0)
        change = np.clip(change, np.minimum(1 / _LEAP, hint), np.maximum(_LEAP, hint))
        change = np.where(ready[COORDINATE:], np.where(self._found, change**0.5, change), 1.0)
        self._found = np.where(ready[COORDINATE:], abs(np.log(change)) < 1.4, self._found)
        scales = np.clip(tuning.scales * change, np.where(self.integers, 1.0, 1e-150), 1e100)

        def factor(move: int, goal: float) -> float:
            return float(step_factor(rate[move], goal, 1) ** 0.7) if ready[move] else 1.0

        stride = tuning.stride * factor(WALK, 0.234 + 0.206 / self._size)
        turn = min(max(tuning.turn * factor(TURN, 0.3), 1e-3), 1.0)
        return attrs.evolve(tuning, scales=scales, stride=stride, turn=turn)

    def _score(self, moves: Array, distances: Array) -> None:
        """Credit each move with the squared distances that it gained."""
        own = moves >= 0
        kinds = np.minimum(moves[own], COORDINATE)
        new = [np.bincount(kinds, weights, COORDINATE + 1) for weights in (None, distances[own])]
        self._gains = self._gains * 0.6 + new

    def _weights(self, tuning: Tuning, worth: float, final: bool) -> Array:
        """Share out the moves by how far each has taken the chains."""
        allowed = np.array([not self._local] * 2 + [True, False, True])
        gain = allowed * (self._gains[1] / (self._gains[0] + 1) + 1e-100)
        if not final:  # draws from a fit that is still too narrow go far, but keep it narrow
            gain[FRESH] *= min(worth / (self._size * min(self._size, 16)), 1.0)
        shares = (gain / gain.max()) ** 2
        floors = allowed * _FLOORS * (1.0 if final else 1.4)
        floors[WALK] += 0.08 * tuning.mixture.curved
        floors[COORDINATE] += 0.0 if final else 0.48 * np.sqrt(np.mean(~self._found))
        floors[PROBE] = 0.0 if final or self._ceiling == 1 else 0.1
        return floors + (1 - floors.sum()) * shares / shares.sum()

    def _refit(
        self, tuning: Tuning, x: Array, log_prob: Array, worth: float, window: Window
    ) -> Tuning:
        """Fit the frame, and clusters within it, to rows that are worth so many draws."""
        size, last = self._size, self._fitted_at
        due = not last < window.done < min(_REFIT * last, window.total)
        if tuning.mixture.curved and not due:
            return tuning  # the clusters belong to their frame
        # A coordinate's own step shows its spread given the others, and its marginal is no less.
        floor = (tuning.scales / 3.3) ** 2 * (size / (size + worth)) ** 2
        frame, mixture = Frame.fit(x, floor, worth), self._standard
        best = 2.38 / np.sqrt(size)
        stride = min(max(tuning.stride * tuning.frame.length_in(frame), best / 100), best * 3)
        clusters = min(int(worth / (5 + 2 * size)) + 1, most_clusters(size), len(x) // 10)
        early = window.done < self._delay * self._planned
        if due and clusters > 1 and not (self._local or early):
            self._fitted_at = window.done
            mixture = best_mixture(mixture, frame.whiten(x), log_prob, clusters, worth)
        return attrs.evolve(
            tuning, frame=frame, mixture=mixture, stride=float(stride), jitter=2.0 * mixture.curved
        )

    def _shortfall(self, tuning: Tuning, worth: float, window: Window) -> int:
        """Ask for more warm-up while the chains climb or spread, or have shown too little."""
        size, trail = self._size, self._trail
        settled = (
            worth >= (60 + 8 * size) * (6 if tuning.mixture.curved else 1)
            and trail.climb < 0.5 + 0.3 * np.sqrt(size)
            and trail.growth() < 0.02 + 1 / size
        )
        limit = _PATIENCE * self._planned * np.sqrt(max(16 / len(window.x), 1))
        return 0 if settled or window.done >= limit else window.done // 3 + 1
