"""What callers get. Answers are built from arrays and never pass through these; tests hold them to the schemas."""

from fitwell_service.schemas.answers.common import Answer
from fitwell_service.schemas.answers.curves import ExportAnswer, InvertAnswer, PredictAnswer
from fitwell_service.schemas.answers.fit import Convergence, FitAnswer
from fitwell_service.schemas.answers.groups import GroupsAnswer
from fitwell_service.schemas.answers.models import CompareAnswer, ExpandAnswer, PresetsAnswer

__all__ = [
    "Answer",
    "CompareAnswer",
    "Convergence",
    "ExpandAnswer",
    "ExportAnswer",
    "FitAnswer",
    "GroupsAnswer",
    "InvertAnswer",
    "PredictAnswer",
    "PresetsAnswer",
]
