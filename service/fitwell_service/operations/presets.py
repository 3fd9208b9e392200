"""List the named formulas."""

from fitwell_core.formula.presets import PRESETS, Preset
from fitwell_service.operations.context import Answer


def presets() -> Answer:
    return {"presets": [_described(preset) for preset in PRESETS.values()]}


def _described(preset: Preset) -> Answer:
    fields = ("name", "category", "description", "formula", "x", "y", "log_input")
    parameters = [{"name": name, **meaning._asdict()} for name, meaning in preset.parameters.items()]
    return {field: getattr(preset, field) for field in fields} | {"parameters": parameters}
