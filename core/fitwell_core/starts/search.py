"""The search for the lowest minimum, in rounds.

A round has several lanes. Each draws candidates, keeps the one with the lowest SSE and runs Levenberg-Marquardt from
it. After the first round most lanes keep a good fit and draw only one of its parts anew, guided by its residuals, so
peaks and frequencies are added one at a time. A member leaves when its lanes agree, or when rounds stop helping.
"""

from typing import NamedTuple

import numpy as np

from fitwell_core import progress
from fitwell_core.arrays import Flags, Floats, Integers
from fitwell_core.formula.model import Formula
from fitwell_core.rows import ArrayRows
from fitwell_core.solvers.levenberg_marquardt import Effort, minimise
from fitwell_core.solvers.surface import rounding
from fitwell_core.starts import rounds, samples
from fitwell_core.starts.anatomy import Anatomy, anatomy_of
from fitwell_core.starts.draws import Draws
from fitwell_core.starts.forms import plainest
from fitwell_core.starts.places import gather
from fitwell_core.starts.projection import Projection, fit_linear
from fitwell_core.summary import Summary, summarise

LANE_EFFORT = Effort(steps=25, tolerance=2e-3, idle=1e-5, damping=0.1)
VALUES_AT_ONCE = 2**15  # candidates × rows, to stay in cache
MEMORY_AT_ONCE = 2**21  # numbers in the Jacobians of all lanes, or in all candidates


def search(rows: ArrayRows, model: Formula, counts: Integers, given: Floats, known: Floats | None = None) -> Floats:
    """θ near the lowest minimum, or else the candidate that can be evaluated on the most rows.

    `rows` are a sample of tables of `counts` rows. Candidates start at the values in `given`, (p,), that are not NaN.
    `known`, (B, p), is a fit to build on.
    """
    anatomy, count = anatomy_of(model.compiled), len(rows.counts)
    if not np.isnan(given[anatomy.nonlinear]).any():
        return _finite(fit_linear(rows, model, np.tile(given[anatomy.nonlinear], (count, 1)))[0], model)
    minima, sse = np.empty((count, 0, len(anatomy.names))), np.empty((count, 0))
    state = blank = _Search(rows, model, anatomy, given, summarise(rows), counts / rows.counts, minima, sse)
    if known is not None:
        state = state.joined(known[:, None, anatomy.nonlinear], state.screen(known[:, anatomy.nonlinear])[:, None])
    found, members, idle = np.empty((count, model.width)), np.arange(count), np.zeros(count, int)
    for number in range(rounds.most_rounds(anatomy)):
        before = state.sse.min(1, initial=np.inf)
        state = state.after(rounds.plan(anatomy, number, has_parents=state.sse.size > 0), number)
        idle = np.where(state.sse[:, 0] < before * (1 - 10 * rounds.SAME), 0, idle + 1)
        found[members] = best = state.best()
        if not len(going := np.flatnonzero(~state.is_finished(best, number, idle))):
            break
        state, members, idle = state.take(going), members[going], idle[going]
    if len(lost := np.flatnonzero(np.isnan(found).any(1))):
        found[lost] = blank.take(lost).least_undefined()
    return plainest(rows, model, found)


def _finite(theta: Floats, model: Formula) -> Floats:
    return np.where(np.isfinite(theta), theta, np.clip(1.0, model.lower, model.upper))


class _Search(NamedTuple):
    rows: ArrayRows
    model: Formula
    anatomy: Anatomy
    given: Floats
    summary: Summary
    thinning: Floats  # (B,) the rows of the table that each of `rows` stands for
    minima: Floats  # (B, lanes so far, d) the nonlinear parameters that they have reached, best first
    sse: Floats  # (B, lanes so far)

    def take(self, members: Integers) -> "_Search":
        return self._replace(
            rows=ArrayRows(self.rows.block.map(lambda column: column[members]), self.rows.counts[members]),
            summary=self.summary.take(members),
            thinning=self.thinning[members],
            minima=self.minima[members],
            sse=self.sse[members],
        )

    def joined(self, minima: Floats, sse: Floats) -> "_Search":
        minima, sse = np.concatenate((self.minima, minima), 1), np.concatenate((self.sse, sse), 1)
        order = sse.argsort(kind="stable")
        return self._replace(minima=np.take_along_axis(minima, order[:, :, None], 1), sse=gather(sse, order))

    def after(self, plan: rounds.Round, number: int) -> "_Search":
        count, length = self.rows.block.y.shape
        columns = plan.lanes * (self.model.width + 1)
        evaluations = plan.draws + 3 * LANE_EFFORT.steps
        progress.report("search", number, work=(10.0 + 2 * self.model.width) * count * length * columns * evaluations)
        step = max(MEMORY_AT_ONCE // (columns * max(length, 4 * plan.draws)), 1)
        shares = np.array_split(np.arange(count), -(-count // step))
        reached = [self.take(share).explore(plan, number) for share in shares]
        return self.joined(*map(np.concatenate, zip(*reached, strict=True)))

    def explore(self, plan: rounds.Round, number: int) -> tuple[Floats, Floats]:
        """Where each lane ends, (B, lanes, d), and its SSE."""
        count = len(self.sse)
        candidates = self._draw(plan.lanes, plan.draws, number)[:, :, self.anatomy.nonlinear]
        candidates = candidates.reshape(count, *plan.is_drawn.shape)
        if not plan.is_drawn.all():
            parents = self._parents(plan)[:, :, None]
            candidates = np.where(plan.is_drawn | np.isnan(parents), candidates, parents)
        sse = self.screen(candidates.reshape(-1, candidates.shape[-1])).reshape(candidates.shape[:3])
        starts = np.take_along_axis(candidates, sse.argmin(2)[:, :, None, None], 2)[:, :, 0]
        if self.sse.size:
            starts[:, 0] = self.minima[:, 0]  # it may have run out of steps
        owners = np.arange(count).repeat(plan.lanes)
        rows, noise = self.rows.take(owners), rounding(self.summary)[owners]
        view, position = Projection.around(rows, self.model, noise, starts.reshape(len(owners), -1))
        descent = minimise(view, position, LANE_EFFORT)
        return view.nonlinear(descent.theta).reshape(starts.shape), descent.sse.reshape(count, -1)

    def screen(self, candidates: Floats) -> Floats:
        """The SSE of each of `candidates`, (B·N, d), which come member by member."""
        owners = np.arange(len(self.sse)).repeat(len(candidates) // len(self.sse))
        step = max(VALUES_AT_ONCE // self.rows.block.y.shape[1], 1)
        sse = np.empty(len(candidates))
        for start in range(0, len(sse), step):
            progress.report("search", start, len(sse))
            some = slice(start, start + step)
            sse[some] = fit_linear(self.rows.take(owners[some]), self.model, candidates[some])[1]
        return sse

    def best(self) -> Floats:
        theta = fit_linear(self.rows, self.model, self.minima[:, 0])[0]
        return np.where(np.isfinite(self.sse[:, :1]), theta, np.nan)

    def is_finished(self, best: Floats, number: int, idle: Integers) -> Flags:
        has_pattern = samples.has_pattern(self.rows, self._residuals(best), sureness=2.0)
        is_weak = self.sse[:, 0] > 0.5 * self.summary.variation
        is_exact = self.sse[:, 0] <= (1e4 * rounding(self.summary)) ** 2
        return is_exact | rounds.is_finished(self.anatomy, self.sse, number, idle, has_pattern, is_weak)

    def least_undefined(self) -> Floats:
        """A candidate whose failing rows are the ones to blame."""
        drawn, inputs = _finite(self._draw(4, 8, 0), self.model), self.rows.block.inputs
        defined = [np.isfinite(self.model.evaluate(inputs, theta)).sum(1) for theta in drawn.swapaxes(0, 1)]
        return drawn[np.arange(len(drawn)), np.argmax(defined, 0)]

    def _residuals(self, theta: Floats | None) -> Floats:
        """Weighted, and from the mean where there is no fit."""
        block, level = self.rows.block, self.summary.mean[:, None]
        if theta is not None:
            fitted = self.model.evaluate(block.inputs, theta)
            level = np.where(np.isfinite(fitted), fitted, level)
        return block.weigh(block.y - level)

    def _draw(self, lanes: int, each: int, seed: int) -> Floats:
        residuals = self._residuals(self.best() if self.sse.size else None)
        draws = Draws(self.model, self.rows.block, residuals, self.thinning, lanes, each, seed)
        return draws.follow(self.anatomy.recipe_around(~np.isnan(self.given)), self.given)

    def _parents(self, plan: rounds.Round) -> Floats:
        is_repeat = np.diff(self.sse, prepend=-np.inf) < 10 * rounds.SAME * self.sse
        chosen = is_repeat.argsort(kind="stable")[:, plan.parent % self.sse.shape[1]]
        return self.minima[np.arange(len(chosen))[:, None, None], chosen[:, :, None], plan.order]
