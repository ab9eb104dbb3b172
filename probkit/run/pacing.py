"""How far a run may go in one stretch: as far as memory holds, and to the next point of judging."""

import sys

from probkit.run import memory
from probkit.run.checkpoint import Checkpoint
from probkit.run.runner import Runner

#: A run with a checkpoint holds about this many bytes of draws between saves, at most.
BUFFER = 2**25
_WAY_OUT = (
    "Use fewer draws or chains, thin or keep; or stream the draws, with checkpoint= or by "
    "iterating over a Run."
)


def next_milestone(runner: Runner, total: int) -> int:
    """Return the first count above ``total`` at which the run may be asked to stop.

    Judging costs time, so the counts grow. They are the same in every run.
    """
    settings = runner.settings
    if not runner.sampler.extendable or not (
        settings.until or (settings.callback and runner.markov)
    ):
        return sys.maxsize
    milestone = 100
    while milestone <= total:
        milestone = milestone * 3 // 2
    return milestone


def make_room(runner: Runner, goal: int, checkpoint: Checkpoint | None, weighted: bool) -> int:
    """Reserve the tape for a stretch towards ``goal`` draws in all, and return where it ends.

    A goal that cannot fit is refused, unless it is only a cap on a run that may stop earlier.
    """
    each, tape, extendable = runner.draw_bytes(), runner.tape, runner.sampler.extendable
    capped = runner.settings.open_ended and extendable
    end = goal
    if checkpoint:
        if not capped:
            checkpoint.require_room((goal - runner.released) * each)
        if extendable:
            length = max(BUFFER // each, 1)
            end = min(goal, (runner.total // length + 1) * length)
    elif capped and (goal - runner.released) * each > memory.SMALL:
        if tape.capacity > runner.count:
            end = min(goal, runner.released + tape.capacity)
        else:  # pages that are never written cost nothing, and growing would mean copying
            half = memory.available() // (2 * each * (1 + weighted))
            tape.sparse = True
            end = min(goal, runner.total + max(half, runner.count, 1))
    held = end - runner.released
    new = held if held > tape.capacity else held - runner.count
    resampled = (runner.total if capped else goal) * (1 + bool(checkpoint)) if weighted else 0
    if weighted and not checkpoint:
        resampled -= runner.released
    what = f"{held} draws of {runner.chains} chains"
    memory.require((new + resampled) * each, what, _WAY_OUT)
    tape.reserve(held, runner.count)
    return end
