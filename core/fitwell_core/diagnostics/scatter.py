"""Warnings about how the rows scatter around the curve. Each test's chance of a false alarm is stated."""

import numpy as np
from scipy import special

from fitwell_core.arrays import Flags, Floats
from fitwell_core.diagnostics.finding import MOST_NAMED, Finding, RowNamer, listing
from fitwell_core.diagnostics.sample import Sample
from fitwell_core.distributions import by_dof, critical_t
from fitwell_core.order import MAD_TO_SD, in_order, median, real_rows
from fitwell_core.polynomial.model import Polynomial
from fitwell_core.residuals import measure, rows_beyond
from fitwell_core.result import Fit

FALSE_ALARM = 0.001
MAD_EFFICIENCY = 0.37  # a median of n sizes knows the noise as well as the mean square of 0.37·n
MOST_AXES = 8  # inputs along which residuals are examined


def no_better_than_constant(fit: Fit, _: Sample) -> Finding | None:
    """The F test against the mean. A search can find a shape in any noise, so a nonlinear model must do better."""
    model, statistics = fit.model, fit.statistics
    if not model.inputs or model.width == 0 or (isinstance(model, Polynomial) and model.names == ("1",)):
        return None
    extra, variation = np.maximum(statistics.rank - 1, 1), fit.summary.variation
    # The chance that noise alone leaves so small a share of the variation unexplained.
    chance = special.betainc(statistics.dof / 2, extra / 2, np.minimum(statistics.sse / variation, 1.0))
    level = 0.05 if model.is_linear else np.minimum(0.05, 0.5 / statistics.rows**2.0)
    is_close = statistics.sse < 0.02 * variation
    is_better = (chance < level) | (is_close & (chance < 0.05)) | (statistics.dof == 0)
    if fit.options.has_sigma:
        is_better |= is_close & (special.chdtrc(extra, variation - statistics.sse) < level)
    return Finding(
        ~is_better | (variation <= 1e-30 * fit.summary.energy),
        lambda _: (
            "The curve explains the response no better than its mean does, beyond chance. Do not rely on the "
            "coefficients: the data may be flat or too few, or the model wrong."
        ),
    )


def lack_of_fit(fit: Fit, sample: Sample) -> Finding:
    residuals, sse = sample.residuals, fit.statistics.sse
    if fit.robustness:
        limit = 2 * fit.robustness.scale[:, None]
        residuals = np.clip(residuals, -limit, limit)
        sse = np.vecdot(residuals, residuals) * fit.rows.counts / sample.counts
    axes = _axes(fit, sample)
    is_serial = _follow_one_another(residuals, sample)
    is_patterned = _hold_a_bend(fit, sample, axes, residuals, sse) if axes else np.zeros_like(is_serial)
    for position, _ in axes:
        if (position[:, 1:] < position[:, :-1]).any():
            ordered = residuals[np.arange(len(residuals))[:, None], in_order(sample.block, position)]
            is_patterned |= _follow_one_another(ordered, sample, len(axes))

    def message(_: RowNamer) -> str:
        if not is_patterned[0]:
            return (
                "The residuals follow one another from row to row, as in a time series, so the intervals are too "
                "narrow. Model the trend or cycle that is missing, or treat the errors as lower limits."
            )
        return (
            f"The residuals follow a pattern along {listing(fit.model.inputs)}, so the model misses part of the shape "
            "and the intervals are too narrow. Try a higher degree or another formula."
        )

    return Finding((is_serial | is_patterned) & sample.is_noisy & (fit.statistics.dof > 1), message)


def sigma_mismatch(fit: Fit, _: Sample) -> Finding | None:
    """The χ² test, both ways. On many rows it would catch a σ that is a hair off, so 5% is allowed."""
    if not fit.options.has_sigma:
        return None
    ratio, dof = fit.statistics.residual_sd, fit.statistics.dof.astype(float)
    if fit.robustness:
        ratio, dof = fit.robustness.scale, MAD_EFFICIENCY * dof
    below = special.chdtr(dof, dof * ratio**2)
    return Finding(
        (np.minimum(below, 1 - below) < FALSE_ALARM) & (np.abs(ratio - 1) > 0.05),
        lambda _: (
            f"The rows scatter {ratio[0]:.3g} times as much as sigma says they should, and sigma is taken as known. "
            "Check sigma and the model, or send 1/sigma² as weights to have the errors scaled to the scatter."
        ),
    )


def outliers(fit: Fit, sample: Sample) -> Finding:
    """Studentised residuals against the noise that the other rows show, with Bonferroni's correction.

    Several outliers swell the SSE and hide one another, so the median residual is a second measure of the noise.
    """
    dof, width = fit.statistics.dof, fit.model.width
    sizes = np.abs(sample.residuals)
    if fit.robustness:
        limit = fit.robustness.scale * by_dof(lambda d: critical_t(0.6 * d, FALSE_ALARM / (d + width)), dof)
        is_judged = fit.robustness.scale > 0
    else:
        sizes /= np.sqrt(np.maximum(1 - np.einsum("bpn,bpn->bn", sample.span, sample.span), 1e-8))
        t = by_dof(lambda d: critical_t(d - 1.0, FALSE_ALARM / (d + width)), dof)
        rough_t = by_dof(lambda d: critical_t(MAD_EFFICIENCY * np.minimum(d, 2000), FALSE_ALARM / (d + width)), dof)
        by_squares = np.sqrt(fit.statistics.sse / (1 + (dof - 1) / t**2))
        by_median = MAD_TO_SD * rough_t * median(sizes, sample.counts)
        limit = np.where(by_median > 1e-3 * by_squares, np.minimum(by_squares, by_median), by_squares)
        is_judged = sample.is_noisy
    limit = np.maximum(limit, 1e-6 * np.sqrt(fit.summary.variation / fit.rows.counts))

    def message(name_row: RowNamer) -> str:
        far = rows_beyond(fit.rows, fit.model, fit.solution.theta, limit[0])[0]
        rows = np.union1d(far, sample.block.row_number[0][sizes[0] > limit[0]]).tolist()
        named = listing([name_row(row) for row in rows[:MOST_NAMED]], len(rows))
        if fit.robustness:
            return f"Far from the curve, and given little weight: {named}. Check them at their source."
        return (
            f"Far from the curve: {named}. Check them at their source, or use loss huber or cauchy; "
            "if the noise grows with the response, use weights."
        )

    largest = sizes.max(1)
    if (sample.counts < fit.rows.counts).any():
        whole = measure(fit.rows, fit.model, fit.solution.theta) if fit.robustness else fit.residuals
        largest = np.maximum(largest, whole.largest_weighted)
    return Finding((largest > limit) & is_judged, message)


def _axes(fit: Fit, sample: Sample) -> list[tuple[Floats, int]]:
    """Positions of the rows in [-1, 1] to look along, each with the lowest degree in it that the model lacks."""
    model, low, high = fit.model, fit.summary.low, fit.summary.high
    axes = []
    for i, values in enumerate(sample.block.inputs[:MOST_AXES]):
        lacking = len(model.terms.powers[i].used) if isinstance(model, Polynomial) else model.width // len(model.inputs)
        axes.append((values, low[:, i, None], high[:, i, None], max(lacking, 1)))
    if len(axes) > 1:
        axes.append((sample.fitted, sample.fitted.min(1, keepdims=True), sample.fitted.max(1, keepdims=True), 2))
    return [((values - start) * (2 / (stop - start + 1e-300)) - 1, degree) for values, start, stop, degree in axes]


def _follow_one_another(residuals: Floats, sample: Sample, tries: int = 1) -> Flags:
    """Durbin and Watson's test: neighbours differ less than independent residuals would."""
    steps, count = residuals[:, 1:] - residuals[:, :-1], sample.counts
    if sample.block.root_weight is not None:
        steps *= np.asarray(real_rows(sample.block))[:, 1:]
    ratio = np.vecdot(steps, steps) / np.vecdot(residuals, residuals)
    return (1 - 1 / count - ratio / 2) * np.sqrt(count + 1) > -special.ndtri(FALSE_ALARM / tries)


def _hold_a_bend(fit: Fit, sample: Sample, axes: list[tuple[Floats, int]], residuals: Floats, sse: Floats) -> Flags:
    """The t test for adding one more term: each of the next two Chebyshev polynomials along each axis."""
    probes = np.empty((2 * len(axes) + 1, *residuals.shape))
    for place, (position, degree) in enumerate(axes):
        # Any probe makes a valid test, so float32, whose trigonometry is ten times faster, will do.
        angle = np.arccos(np.minimum(position.astype(np.float32), 1))
        probes[2 * place], probes[2 * place + 1] = np.cos(degree * angle), np.cos((degree + 1) * angle)
    sample.block.weigh(probes[:-1])
    probes[-1] = residuals
    followed = probes.transpose(1, 0, 2) @ sample.span.mT  # the parts that the model could follow already
    whole = np.vecdot(probes[:-1], probes[:-1]).T
    fresh = whole - np.vecdot(followed[:, :-1], followed[:, :-1])
    overlap = np.vecdot(probes[:-1], residuals).T - np.vecdot(followed[:, :-1], followed[:, -1:])
    explained = np.where(fresh > 1e-6 * whole, overlap**2 / fresh, 0.0).max(1)
    dof = fit.statistics.dof - 1.0
    t = by_dof(lambda d: critical_t(d, FALSE_ALARM / len(axes)), dof)
    return explained * dof > t**2 * (sse - explained)
