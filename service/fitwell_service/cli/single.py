"""One fit, of a file's rows or a folder's: its answer, and its plot if one is asked for."""

from argparse import Namespace

from fitwell_service.cli.arguments import plot_options
from fitwell_service.operations.context import Answer, Context
from fitwell_service.operations.dataset import Dataset
from fitwell_service.operations.fit import answer, assess
from fitwell_service.operations.plan import Plan
from fitwell_service.operations.plot import draw
from fitwell_service.schemas.requests import FitRequest


def answer_and_image(
    arguments: Namespace, request: FitRequest, plan: Plan, dataset: Dataset, context: Context
) -> tuple[Answer, bytes | None]:
    assessed = assess(request, plan, dataset, context)
    return answer(request, assessed), draw(assessed, plot_options(arguments))[0] if arguments.plot else None
