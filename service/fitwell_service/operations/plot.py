"""Draw a fit. Matplotlib loads slowly, so `plots` is imported only once the work has been announced."""

from collections.abc import Mapping, Sequence

from fitwell_core import progress
from fitwell_core.arrays import Floats
from fitwell_core.errors import NoFitError
from fitwell_service.operations.context import Context
from fitwell_service.operations.dataset import Dataset, load
from fitwell_service.operations.fit import Fitted, convergence, solve
from fitwell_service.operations.grid import axis_specs, extrapolation, on_grid
from fitwell_service.operations.plan import Plan, make_plan
from fitwell_service.schemas.requests import FitRequest
from fitwell_service.tables.table import Table

DRAWING_WORK = 1e9


def plot(request: FitRequest, table: Table, context: Context, options: Mapping[str, str]) -> tuple[bytes, str]:
    """The image and its media type. `options` may hold `format`, `view`, `xscale` and `width`."""
    plan = make_plan(request, request.model, table, context.limits)
    progress.report("plot", work=DRAWING_WORK)
    return plot_dataset(request, plan, load(table, plan), context, options)


def plot_dataset(
    request: FitRequest, plan: Plan, dataset: Dataset, context: Context, options: Mapping[str, str]
) -> tuple[bytes, str]:
    plan = plan.for_rows(int(dataset.rows.counts[0]), context)
    specs = None if request.grid is True else axis_specs(request.grid, plan.inputs, plan.width, context)
    history = plan.options.solver.history_points * (plan.width + 2)
    context.check_cells(history, "The history", "Lower history_points.", "/solver/history_points")
    try:
        fitted = solve(plan, dataset)
    except NoFitError as error:
        if error.code != "diverged" or options.get("view") != "convergence":
            raise
        from fitwell_service.plots.views import of_divergence

        return of_divergence(error.extras["convergence"], options)
    return draw(fitted, options, on_grid(fitted.curve, specs)[1] if specs else ())


def draw(fitted: Fitted, options: Mapping[str, str], grid: Sequence[Floats] = ()) -> tuple[bytes, str]:
    """Draw a fit that is already made. The curve covers the data, and each input's values in `grid`."""
    from fitwell_service.plots.subject import Subject
    from fitwell_service.plots.views import of_fit

    warnings = fitted.dataset.warnings() + fitted.warnings()
    warnings += extrapolation(fitted.curve, list(grid))[1] if grid else []
    subject = Subject(fitted.fit, fitted.curve, [warning["code"] for warning in warnings], options.get("xscale"), grid)
    return of_fit(subject, convergence(fitted.fit), options)
