"""`longdoc dashboard`: a saved W&B workspace over the keys that `tracking` logs."""

from typing import Any

from longdoc.errors import LongdocError
from longdoc.training.tracking import CONNECT_SECONDS, check_project, import_wandb, is_logged_in

QUALITY = "test/macro_f1"
COSTS = {
    "cost/train_seconds": "training seconds",
    "cost/train_tokens": "training tokens",
    "cost/predict_seconds": "prediction seconds",
    "cost/peak_memory_mb": "peak memory (MB)",
}


def build_workspace(entity: str, project: str) -> Any:
    """The workspace, unsaved. This needs no login and no network."""
    import_wandb()
    from wandb_workspaces.reports import v2 as panels
    from wandb_workspaces.workspaces import Section, Workspace

    def bars(title: str, key: str, by: str) -> Any:
        return panels.BarPlot(
            title=title, metrics=[key], groupby=panels.Config(by), groupby_aggfunc="mean", groupby_rangefunc="stddev"
        )

    def curve(title: str, key: str, axis: str) -> Any:
        return panels.LinePlot(title=title, x=axis, y=[key])

    sections = {
        "Method comparison": [
            bars("Validation macro F1 (choose by this)", "validation/macro_f1", "job.variant"),
            bars("Test macro F1", QUALITY, "job.variant"),
            bars("Test accuracy", "test/accuracy", "job.variant"),
            bars("Macro F1 of the majority class", "majority/macro_f1", "job.dataset"),
            panels.WeavePanelSummaryTable(table_name="test/per_class"),
        ],
        "Quality against cost": [
            panels.ScatterPlot(title=f"Test macro F1 against {name}", x=key, y=QUALITY, log_x=True)
            for key, name in COSTS.items()
        ],
        "Fusion strategies": [
            bars("Validation macro F1 by fusion rule", "validation/macro_f1", "job.fusion"),
            bars("Test macro F1 by fusion rule", QUALITY, "job.fusion"),
            curve("Validation macro F1 after merging", "stage_fused/validation_macro_f1", "stage_fused/epoch"),
            curve("Training loss after merging", "stage_fused/loss", "stage_fused/step"),
        ],
        "Training curves": [
            curve("Training loss", "train/loss", "train/step"),
            curve("Learning rate", "train/lr", "train/step"),
            curve("Tokens per second", "train/tokens_per_second", "train/step"),
            curve("Validation macro F1", "train/validation_macro_f1", "train/epoch"),
            curve("Validation loss", "train/validation_loss", "train/epoch"),
        ],
    }
    return Workspace(
        entity=entity,
        project=project,
        name="longdoc",
        sections=[Section(name=name, panels=content, is_open=True) for name, content in sections.items()],
    )


def save_dashboard(entity: str | None, project: str) -> str:
    """Save the workspace as a new view of the project, and return its URL."""
    check_project(project)
    if not is_logged_in():
        raise LongdocError("The dashboard needs a W&B login: run `wandb login`. `longdoc report` needs no account.")
    try:
        default_entity = import_wandb().Api(timeout=int(CONNECT_SECONDS)).default_entity  # also tries the connection
        if owner := entity or default_entity:
            return str(build_workspace(owner, project).save().url)
    except Exception as error:
        raise LongdocError(
            f"W&B did not save the dashboard ({error}). Check the connection, the login, and that the project "
            f"{project} exists: its first online or synced run creates it."
        ) from error
    raise LongdocError("This W&B account has no default entity. Name a user or team with --entity.")
