"""The search for the lowest minimum, in rounds.

A round has several lanes. Each draws candidates, keeps the one with the lowest SSE and runs Levenberg-Marquardt from
it. After the first round most lanes keep a good fit and draw only one of its parts anew, guided by its residuals, so
peaks and frequencies are added one at a time. A member leaves when its lanes agree, or when rounds stop helping.

Budgets count evaluations and depend on the formula alone, and all members share the random numbers. So the result
depends neither on the machine's speed nor on the rest of the batch.
"""

from typing import NamedTuple

import numpy as np

from fitwell_core import progress
from fitwell_core.arrays import Flags, Floats, Integers
from fitwell_core.formula.model import Formula
from fitwell_core.rows import ArrayRows
from fitwell_core.solvers.levenberg_marquardt import Effort, minimise
from fitwell_core.solvers.surface import rounding
from fitwell_core.starts import samples
from fitwell_core.starts.anatomy import Anatomy, anatomy_of
from fitwell_core.starts.draws import Draws
from fitwell_core.starts.forms import plainest
from fitwell_core.starts.places import Axis, gather
from fitwell_core.starts.projection import Projection, fit_linear
from fitwell_core.summary import Summary, summarise

LANE_EFFORT = Effort(steps=30, tolerance=2e-3, idle=1e-5, damping=0.1)
SAME = 1e-4  # two SSEs this close, relatively, are taken for one minimum
VALUES_AT_ONCE = 2**15  # candidates × rows, to stay in cache
CANDIDATES_AT_ONCE = 2**16


class Round(NamedTuple):
    lanes: int
    draws: int  # a lane
    swaps: int = 0  # further lanes, in which two parts change places


def search(rows: ArrayRows, model: Formula, counts: Integers, given: Floats, known: Floats | None = None) -> Floats:
    """θ near the lowest minimum, or else the candidate that can be evaluated on the most rows.

    `rows` are a sample of tables of `counts` rows. Candidates start at the values in `given`, (p,), that are not NaN.
    `known`, (B, p), is a fit to build on.
    """
    anatomy, count = anatomy_of(model.compiled), len(rows.counts)
    if not np.isnan(given[anatomy.nonlinear]).any():
        theta = fit_linear(rows, model, np.tile(given[anatomy.nonlinear], (count, 1)))[0]
        return np.where(np.isfinite(theta), theta, np.clip(1.0, model.lower, model.upper))
    summary, members = summarise(rows), np.arange(count)
    found = np.empty((count, model.width))
    minima = np.empty((count, 0, len(anatomy.names)))
    state = whole = _Search(rows, model, summary, counts / rows.counts, minima, np.empty((count, 0)))
    if known is not None:
        state = state.joined([(known[:, None, anatomy.nonlinear], state.screen(known[:, anatomy.nonlinear])[:, None])])
    idle = np.zeros(count, int)
    for number in range(_most_rounds(anatomy)):
        plan = _plan(anatomy, number)
        work = 40.0 * len(members) * rows.block.y.shape[1] * model.width * plan.lanes * (plan.draws + 60)
        progress.report("search", number, work=work)
        before = state.sse[:, 0] if number else np.inf
        step = max(CANDIDATES_AT_ONCE // (plan.lanes * plan.draws), 1)
        shares = np.split(np.arange(len(members)), range(step, len(members), step))
        state = state.joined([state.take(share).explore(plan, given, number) for share in shares])
        idle = np.where(state.sse[:, 0] < before * (1 - 10 * SAME), 0, idle + 1)
        found[members] = state.best()
        if not len(going := np.flatnonzero(~state.is_done(number, idle))):
            break
        state, members, idle = state.take(going), members[going], idle[going]
    if len(lost := np.flatnonzero(np.isnan(found).any(1))):
        found[lost] = whole.take(lost).least_undefined(given)
    return plainest(rows, model, found)


def _is_simple(anatomy: Anatomy) -> bool:
    return len(anatomy.names) <= 2 and not anatomy.angles and not len(anatomy.parts)


def _plan(anatomy: Anatomy, number: int) -> Round:
    if _is_simple(anatomy):
        return Round(4, 12) if number == 0 else Round(12, 24)
    return Round(min(12 + 3 * len(anatomy.parts), 48), 48, min(len(anatomy.swaps), 16))


def _most_rounds(anatomy: Anatomy) -> int:
    return 5 if _is_simple(anatomy) else 8 + 3 * len(anatomy.parts)


class _Search(NamedTuple):
    rows: ArrayRows
    model: Formula
    summary: Summary
    thinning: Floats
    minima: Floats  # (B, kept, d) the nonlinear parameters that lanes have reached, best first
    sse: Floats  # (B, kept)

    def take(self, members: Integers) -> "_Search":
        if len(members) == len(self.sse):
            return self
        rows = ArrayRows(self.rows.block.map(lambda column: column[members]), self.rows.counts[members])
        summary = self.summary.take(members)
        return _Search(rows, self.model, summary, self.thinning[members], self.minima[members], self.sse[members])

    def joined(self, reached: list[tuple[Floats, Floats]]) -> "_Search":
        minima, sse = (np.concatenate(values) for values in zip(*reached, strict=True))
        minima, sse = np.concatenate((self.minima, minima), 1), np.concatenate((self.sse, sse), 1)
        order = sse.argsort(kind="stable")
        return self._replace(minima=np.take_along_axis(minima, order[:, :, None], 1), sse=gather(sse, order))

    def best(self) -> Floats:
        theta = fit_linear(self.rows, self.model, self.minima[:, 0])[0]
        return np.where(np.isfinite(self.sse[:, :1]), theta, np.nan)

    def residuals(self) -> Floats:
        block, level = self.rows.block, self.summary.mean[:, None]
        if self.sse.shape[1]:
            fitted = self.model.evaluate(block.inputs, self.best())
            level = np.where(np.isfinite(fitted), fitted, level)
        return block.weigh(block.y - level)

    def explore(self, plan: Round, given: Floats, number: int) -> tuple[Floats, Floats]:
        """Where each lane ends, (B, lanes, d), and its SSE."""
        model, count = self.model, len(self.sse)
        anatomy = anatomy_of(model.compiled)
        lanes = plan.lanes + (plan.swaps if self.sse.size else 0)
        drawn = self._draw(given, lanes * plan.draws, number)
        candidates = drawn[:, :, anatomy.nonlinear].reshape(count, lanes, plan.draws, -1)
        if self.sse.size and len(anatomy.parts):
            parents, is_redrawn = self._parents(plan.lanes), _redrawn(anatomy, plan.lanes, number)
            is_redrawn = is_redrawn[:, None].repeat(plan.draws, 1)
            if plan.swaps:
                order, is_reshaped = _swapped(anatomy, plan, number)
                parents = np.concatenate((parents, self.minima[:, 0][:, order]), 1)
                is_redrawn = np.concatenate((is_redrawn, is_reshaped))
            candidates = np.where(is_redrawn | np.isnan(parents[:, :, None]), candidates, parents[:, :, None])
        sse = self.screen(candidates.reshape(count * lanes * plan.draws, -1)).reshape(count, lanes, -1)
        starts = np.take_along_axis(candidates, sse.argmin(2)[:, :, None, None], 2)[:, :, 0]
        if self.sse.size:
            starts[:, 0] = self.minima[:, 0]  # it may have run out of steps
        owners = np.repeat(np.arange(count), lanes)
        noise = rounding(self.summary)[owners]
        view, position = Projection.around(self.rows.take(owners), model, noise, starts.reshape(len(owners), -1))
        descent = minimise(view, position, LANE_EFFORT)
        return view.nonlinear(descent.theta).reshape(starts.shape), descent.sse.reshape(count, -1)

    def is_done(self, number: int, idle: Integers) -> Flags:
        anatomy, best = anatomy_of(self.model.compiled), self.sse[:, 0]
        is_exact = best <= (1e4 * rounding(self.summary)) ** 2
        has_pattern = samples.has_pattern(self.rows, self.residuals(), sureness=2.0)
        if _is_simple(anatomy):
            is_agreed = self.sse[:, 2] <= best * (1 + SAME)
            is_noise = (best > 0.5 * self.summary.variation) & (number > 0)
            done: Flags = is_exact | (~has_pattern & (is_agreed | is_noise)) | (idle > has_pattern)
            return done
        return is_exact | (idle > 1 + has_pattern)

    def least_undefined(self, given: Floats) -> Floats:
        """A candidate whose failing rows are the ones to blame."""
        drawn, inputs = self._draw(given, 32, 0), self.rows.block.inputs
        drawn = np.where(np.isfinite(drawn), drawn, np.clip(1.0, self.model.lower, self.model.upper))
        defined = [np.isfinite(self.model.evaluate(inputs, theta)).sum(1) for theta in drawn.swapaxes(0, 1)]
        return drawn[np.arange(len(drawn)), np.argmax(defined, 0)]

    def _draw(self, given: Floats, count: int, seed: int) -> Floats:
        block, recipe = self.rows.block, anatomy_of(self.model.compiled).recipe_around(~np.isnan(given))
        draws = Draws(self.model, block, [Axis.of(x) for x in block.inputs], self.residuals(), self.thinning)
        return draws.draw(recipe, given, count, seed)

    def _parents(self, lanes: int) -> Floats:
        """(B, lanes, d): the best minimum for every other lane, and the next best distinct ones for the rest."""
        is_repeat = np.diff(self.sse, prepend=-np.inf) < 10 * SAME * self.sse
        distinct = is_repeat.argsort(kind="stable")
        lane = np.arange(lanes)
        chosen = distinct[:, np.where(lane % 2, 0, 1 + lane // 2 % 4) % distinct.shape[1]]
        return np.take_along_axis(self.minima, chosen[:, :, None], 1)

    def screen(self, candidates: Floats) -> Floats:
        owners = np.repeat(np.arange(len(self.sse)), len(candidates) // len(self.sse))
        step = max(VALUES_AT_ONCE // self.rows.block.y.shape[1], 1)
        sse = np.empty(len(candidates))
        for start in range(0, len(sse), step):
            progress.report("search", start, len(sse))
            some = slice(start, start + step)
            sse[some] = fit_linear(self.rows.take(owners[some]), self.model, candidates[some])[1]
        return sse


def _swapped(anatomy: Anatomy, plan: Round, number: int) -> tuple[Integers, Flags]:
    """For each swapping lane, where its parameters come from, (swaps, d), and which are drawn anew, (swaps, draws, d)."""
    pairs = np.array(anatomy.swaps)[(np.arange(plan.swaps) + number * plan.swaps) % len(anatomy.swaps)]
    lane, order = np.arange(plan.swaps)[:, None], np.tile(np.arange(len(anatomy.names)), (plan.swaps, 1))
    order[lane, pairs] = pairs[:, ::-1]
    is_reshaped = anatomy.companions[pairs].any(1)
    is_reshaped[lane, pairs] = False
    chance = np.random.default_rng([number, 3]).random((plan.swaps, plan.draws, len(anatomy.names)))
    return order, is_reshaped[:, None] & (chance < np.linspace(0, 1.3, plan.draws)[:, None])


def _redrawn(anatomy: Anatomy, lanes: int, number: int) -> Flags:
    """(lanes, d): what each lane draws anew. Parts take turns; some lanes take two of them, and some all."""
    parts, lane, rng = anatomy.parts, np.arange(lanes), np.random.default_rng([number, 2])
    flags: Flags = parts[(lane // 2 + number * lanes // 2) % len(parts)]
    flags |= parts[rng.integers(len(parts), size=lanes)] & (rng.random((lanes, 1)) < 0.25)
    flags[-2:] = True
    return flags
