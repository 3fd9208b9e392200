"""What callers get. Answers are built from arrays and never pass through these; tests hold them to the schemas."""

from typing import Literal

from pydantic import ConfigDict
from typing_extensions import TypeAliasType

from fitwell_core.solvers.solution import SolverKind
from fitwell_service.schemas.base import Schema
from fitwell_service.schemas.files import FileReading
from fitwell_service.schemas.models import ModelSpec
from fitwell_service.schemas.requests import Coordinate, CurveRecord, Language

Numbers = list[float | None]
WarningCode = Literal[
    "rows_dropped",
    "rank_deficient",
    "unidentifiable",
    "poorly_determined",
    "at_bound",
    "ill_conditioned_coefficients",
    "no_better_than_constant",
    "lack_of_fit",
    "sigma_mismatch",
    "outliers",
    "start_replaced",
    "not_converged",
    "extrapolation",
]


class Answer(Schema):
    # A generated client must go on working when a later release adds a field.
    model_config = ConfigDict(extra="ignore")


class FitWarning(Answer):
    """A reason to trust the answer less."""

    code: WarningCode
    """Stable, for programs."""
    message: str
    """Names the row or parameter, and says what to do."""
    rows: list[int] | None = None
    """With `rows_dropped`: the first thousand of them, counted from 0."""


class Coefficient(Answer):
    """One fitted value. The rest is null where the data cannot tell."""

    name: str
    """A term, such as `x*y`, or a parameter."""
    value: float
    """A polynomial's multiplies powers of the raw inputs."""
    std_error: float | None
    """The standard error: 0 for a fixed parameter."""
    lower: float | None
    """The lower end of the confidence interval."""
    upper: float | None
    """The upper end of the confidence interval."""
    p_value: float | None
    """Two-sided, against a value of zero."""


class Statistics(Answer):
    """How well the curve fits. Anything undefined is null."""

    rows: int
    """The rows that were used."""
    rank: int
    """How many coefficients the data determine."""
    dof: int
    """rows − rank."""
    sse: float
    """The weighted sum of squares that was minimised."""
    rmse: float
    """√(sse/rows)."""
    residual_sd: float | None
    """√(sse/dof)."""
    max_abs_residual: float
    """The largest |y − f|, not weighted."""
    r_squared: float | None
    """The share of the variation that the curve explains."""
    adjusted_r_squared: float | None
    """R², corrected for the number of coefficients."""
    r_squared_centred: bool
    """Whether variation is measured from the mean. For a polynomial with no intercept it is measured from zero."""
    aic: float | None
    """Akaike's criterion. The variance counts as a parameter, unless `sigma` is given."""
    aicc: float | None
    """AIC, corrected for few rows."""
    bic: float | None
    """The Bayesian information criterion."""
    condition_number: float | None
    """Of the centred basis of a polynomial, or the column-scaled Jacobian of a formula."""


class Band(Answer):
    """An interval at each point, null where the data cannot tell."""

    lower: Numbers
    """The lower ends."""
    upper: Numbers
    """The upper ends."""


class Axis(Answer):
    """The values of one input of a grid."""

    name: str
    """The input."""
    values: list[Coordinate]
    """Numbers, or ISO dates for a column of dates."""


class Predictions(Answer):
    value: Numbers
    """The curve at each point, null where it is undefined."""
    confidence: Band
    """Where the true curve lies."""
    prediction: Band | None
    """Where a new observation will lie. Null if the weight of that observation is not known."""


class Grid(Predictions):
    """Predictions at every combination of the axes. Arrays are flat, with the last axis changing fastest."""

    axes: list[Axis]
    """One for each input."""
    shape: list[int]
    """The length of each axis."""


class History(Answer):
    """The solver's path, from iteration 0, before any step."""

    iteration: list[int]
    """Which iterations are kept."""
    sse: Numbers
    """The SSE at each."""
    coefficients: list[Numbers]
    """The raw coefficients at each."""


class Convergence(Answer):
    """How the minimum was found."""

    solver: SolverKind
    """The solver that ran."""
    converged: bool
    """False only if the caller's own rate, tolerance or iteration limit stopped it short."""
    reason: str
    """Why it stopped."""
    iterations: int
    """The steps taken."""
    history: History | None
    """Null only where a fit failed before its first step."""
    scale: bool | None = None
    """Gradient descent: whether it ran in the scaled basis."""
    learning_rate: float | None = None
    """Gradient descent: the rate used."""
    max_stable_learning_rate: float | None = None
    """Gradient descent: from this rate up it diverges, for this `scale`."""
    optimal_sse: float | None = None
    """Gradient descent: the SSE of the exact solution."""


class DegreeSelection(Answer):
    """The scores that `degree: auto` chose from."""

    degree: int
    """The one with the lowest BIC."""
    degrees: list[int]
    """Those that the rows allow."""
    sse: Numbers
    """For each degree."""
    bic: Numbers
    """For each degree."""


class Robustness(Answer):
    """What a robust loss did."""

    loss: Literal["huber", "cauchy"]
    """The loss."""
    scale: float
    """The standard deviation of the noise, from the median residual."""
    reweightings: int
    """How often the weights were renewed. `convergence` describes the fit under the last of them."""
    downweighted_rows: list[int]
    """The rows, counted from 0, that have less than half their weight left."""
    weights: list[float]
    """The share of its weight that each of those rows has left."""


class DataAnswer(Answer):
    origins: dict[str, str]
    """For each column of dates, the moment from which it counts days."""
    file: FileReading | None = None
    """How an uploaded file was read."""


class FittingAnswer(DataAnswer):
    response: str
    """The column that was explained."""
    inputs: list[str]
    """The columns that explain it."""
    fitted: Numbers | None = None
    """With `residuals: true`: the curve at each row sent, null for a dropped row."""
    residuals: Numbers | None = None
    """With `residuals: true`: the response less the curve, not weighted."""


class FitAnswer(FittingAnswer):
    """One fit."""

    equation: str
    """Reproduces the predictions when it is pasted."""
    coefficients: list[Coefficient]
    """Terms in order of degree, or parameters in order of first appearance."""
    covariance: list[Numbers]
    """Of the coefficients, in their order."""
    statistics: Statistics
    """How well the curve fits."""
    grid: Grid | None
    """Null if it is turned off, or by default with more than two inputs."""
    convergence: Convergence
    """How the minimum was found."""
    warnings: list[FitWarning]
    """Empty for a good fit of clean data."""
    curve: CurveRecord
    """What predict, invert and export take."""
    degree_selection: DegreeSelection | None = None
    """With `degree: auto`."""
    robust: Robustness | None = None
    """With a robust loss."""


class PredictAnswer(Predictions):
    """A curve at the points of `at`, or on a grid."""

    axes: list[Axis] | None = None
    """For a grid: one for each input."""
    shape: list[int] | None = None
    """For a grid: the length of each axis. The last changes fastest."""
    extrapolated: list[bool]
    """For each point, whether it lies outside the range that was fitted."""
    warnings: list[FitWarning]
    """Reasons to trust the predictions less."""


class ExpandAnswer(DataAnswer):
    """A polynomial's design matrix."""

    terms: list[str]
    """The name of each column."""
    matrix: list[Numbers]
    """One row for each row sent, with null where an input is missing."""


GroupKey = TypeAliasType("GroupKey", str | int | float | bool | None)


class GroupCoefficient(Answer):
    """One coefficient across the groups. Null where a group failed, lacks the term or cannot tell."""

    name: str
    """A term or a parameter."""
    value: Numbers
    """The fitted values."""
    std_error: Numbers
    """The standard errors."""
    lower: Numbers
    """The lower ends of the confidence intervals."""
    upper: Numbers
    """The upper ends of the confidence intervals."""
    p_value: Numbers
    """Two-sided, against a value of zero."""


class GroupStatistics(Answer):
    """The statistics of a single fit, across the groups. A group that failed has null, or a count of 0."""

    rows: list[int]
    """The rows that were usable."""
    rank: list[int]
    """How many coefficients the data determine."""
    dof: list[int]
    """rows − rank."""
    sse: Numbers
    """The weighted sum of squares that was minimised."""
    rmse: Numbers
    """√(sse/rows)."""
    residual_sd: Numbers
    """√(sse/dof)."""
    max_abs_residual: Numbers
    """The largest |y − f|."""
    r_squared: Numbers
    """The share of the variation that the curve explains."""
    adjusted_r_squared: Numbers
    """R², corrected for the number of coefficients."""
    r_squared_centred: bool
    """Whether variation is measured from the mean, and not from zero."""
    aic: Numbers
    """Akaike's criterion."""
    aicc: Numbers
    """AIC, corrected for few rows."""
    bic: Numbers
    """The Bayesian information criterion."""
    condition_number: Numbers
    """Of the centred basis or the column-scaled Jacobian."""


class GroupConvergence(Answer):
    """How each group's minimum was found."""

    solver: SolverKind
    """The solver that ran."""
    converged: list[bool]
    """Whether it reached the minimum."""
    iterations: list[int]
    """The steps taken."""


class GroupsAnswer(FittingAnswer):
    """A fit for each group. Every array has one entry a group, in order of first appearance."""

    groups: dict[str, list[GroupKey]]
    """The values of each key column."""
    status: list[str]
    """`ok`, or the error code that the group would get alone."""
    warnings: list[list[WarningCode]]
    """The codes that the group would get alone."""
    coefficients: list[GroupCoefficient]
    """One entry a coefficient."""
    statistics: GroupStatistics
    """How well each curve fits."""
    convergence: GroupConvergence
    """How each minimum was found."""
    degree: list[int | None] | None = None
    """With `degree: auto`: the one that each group chose."""
    curves: list[CurveRecord | None] | None = None
    """With `curves: true`."""


class RankedModel(Answer):
    """One model that could be fitted."""

    model: ModelSpec
    """As it would be sent to `/v1/fit`."""
    equation: str
    """Its fitted form."""
    aicc: float
    """Lower is better."""
    delta_aicc: float
    """Above the best model's."""
    weight: float
    """The Akaike weight: its share of the support among the ranked models."""
    sse: float
    """The weighted sum of squares that was minimised."""
    r_squared: float | None
    """As a fit of this model alone reports it."""
    warnings: list[FitWarning]
    """As a fit of this model alone reports them."""
    curve: CurveRecord
    """What predict, invert and export take."""


class FailedModel(Answer):
    """One model that could not be ranked."""

    model: ModelSpec
    """As it would be sent to `/v1/fit`."""
    code: str
    """Stable, for programs."""
    detail: str
    """The cause and the remedy."""


class CompareAnswer(DataAnswer):
    """Models ranked by AICc on the same rows."""

    response: str
    """The column that was explained."""
    rows: int
    """The rows that every model was fitted to."""
    ranking: list[RankedModel]
    """Best first."""
    failed: list[FailedModel]
    """The models that could not be ranked."""
    warnings: list[FitWarning]
    """About the data."""


class Root(Answer):
    """An input at which the curve gives the response."""

    value: Coordinate
    """The input."""
    lower: Coordinate | None
    """The lower end of its interval, null if that is open within the range."""
    upper: Coordinate | None
    """The upper end of its interval, null if that is open within the range."""


class InvertAnswer(Answer):
    """For each value sent, the inputs that give it."""

    solutions: list[list[Root]]
    """For each value, every root in range, lowest first."""
    status: list[Literal["ok", "not_reached"]]
    """For each value, whether the curve reaches it in range."""
    reasons: list[str | None]
    """For each value, why it has no root or no interval."""
    reach: list[float]
    """The curve's lowest and highest value in range."""
    warnings: list[FitWarning]
    """Reasons to trust the roots less."""


class ExportAnswer(Answer):
    """A curve as source code."""

    language: Language
    """As asked for."""
    code: str
    """Gives the curve's value."""
    arguments: list[str]
    """What the code calls each input, in the order of the fit's `inputs`."""


class PresetParameter(Answer):
    """One parameter of a preset."""

    name: str
    """As it stands in the formula."""
    meaning: str
    """What it stands for."""
    units: str
    """In terms of those of x and y. Empty for a pure number."""
    min: float | None
    """Its natural lower bound."""
    max: float | None
    """Its natural upper bound."""


class Preset(Answer):
    """A named formula."""

    name: str
    """What a model of kind `preset` names."""
    category: str
    """The field that it comes from."""
    description: str
    """What it is for."""
    formula: str
    """In terms of `x`."""
    x: str
    """What the input means."""
    y: str
    """What the response means."""
    log_input: bool
    """Whether the input belongs on a log axis, as a dose does."""
    parameters: list[PresetParameter]
    """In order of first appearance."""


class PresetsAnswer(Answer):
    """The named formulas."""

    presets: list[Preset]
    """By category."""
