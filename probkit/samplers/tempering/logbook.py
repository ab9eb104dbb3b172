"""What the sweeps of one step of parallel tempering see, for its statistics and its tuning."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.kernel import State, Stats, Window
from probkit.engine import Array
from probkit.samplers.tempering.ladder import Ladder


def get(table: Any, i: Array) -> Any:
    """Return one rung's row of a tree of arrays."""
    return engine.tree.map_leaves(lambda column: engine.take_rows(column, i).copy(), table)


def put(table: Any, row: Any, i: Array) -> Any:
    """Write one rung's row. Use only the table that is returned."""
    return engine.tree.map_leaves(lambda old, new: engine.put_row(old, new * 1.0, i), table, row)


@attrs.frozen(eq=False)
class Logbook:
    """Tables with a row for each rung, or for each pair of neighbours."""

    #: The state and the statistics of each rung's last move.
    moves: tuple[State, Stats]
    #: Sums over the sweeps: of swaps ``offered`` and ``rejected``, and the ``log_ratio`` of the
    #: pair's evidence if the reference is a prior.
    pairs: dict[str, Array]
    #: How many replicas have reached the coldest rung from the hottest.
    trips: Array = 0.0

    @classmethod
    def blank(cls, ladder: Ladder, x: Array, stats: Stats, evidence: bool) -> "Logbook":
        """Return one for a kernel whose positions and statistics are like ``x`` and ``stats``."""
        size, state = len(ladder.betas), State(x, 0.0, x if ladder.first.uses_gradient else None)
        moves = engine.tree.map_leaves(lambda v: np.zeros((size, *np.shape(v))), (state, stats))
        pairs = {"offered": np.zeros(size - 1), "rejected": np.zeros(size - 1)}
        if evidence:
            pairs["log_ratio"] = np.where(np.arange(size - 1) < ladder.count - 1, -np.inf, 0.0)
        return cls(moves, pairs)

    def stats(self, ladder: Ladder, blank: Stats, sweeps: Array) -> Stats:
        """Return the statistics of the coldest rung's kernel, and those of the ladder."""
        (states, own), pairs = self.moves, self.pairs
        stats = {name: own[name][0].astype(like.dtype) for name, like in blank.items()}
        stats["round_trips"] = self.trips.astype(np.int64)
        stats["swap_rate"] = 1 - pairs["rejected"].sum() / np.maximum(pairs["offered"].sum(), 1)
        if "log_ratio" in pairs:
            used = np.arange(len(ladder.betas) - 1) < ladder.count - 1
            stats["log_evidence_terms"] = pairs["log_ratio"] - used * np.log(sweeps)
        stats |= {"_offered": pairs["offered"], "_rejected": pairs["rejected"]}
        if ladder.first.tunes:
            stats |= {f"_state.{k}": v for k, v in attrs.asdict(states).items() if v is not None}
            stats |= {f"_stats.{name}": column for name, column in own.items()}
        return stats


def rejection_rates(window: Window, ladder: Ladder) -> Array:
    """Return how often each pair of neighbours rejected a swap."""
    offered, rejected = (window.stats[k].sum(axis=(0, 1)) for k in ("_offered", "_rejected"))
    return ((rejected + 0.4) / (offered + 1))[: ladder.count - 1]


def window_of_rung(window: Window, i: int, blank: Stats) -> Window:
    """Return a window as the kernel of rung ``i`` saw it."""
    stats = window.stats
    x, log_prob = (stats[key][:, :, i].copy() for key in ("_state.x", "_state.log_prob"))
    grad = stats["_state.grad"][:, :, i].copy() if "_state.grad" in stats else None
    if i:  # its temperature moves between windows, and with it the level of its log-density
        log_prob -= np.nan_to_num(np.sort(log_prob, axis=None)[log_prob.size // 2], neginf=0.0)
    own = {name: stats[f"_stats.{name}"][:, :, i].astype(v.dtype) for name, v in blank.items()}
    return Window(x, log_prob, grad, own, window.done, window.total)
