"""Hand a sweep's jobs to one of Hydra's launchers, such as submitit for Slurm."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from longdoc.config.composer import CONF, Composer
from longdoc.config.hydra_state import own_hydra
from longdoc.config.overrides import Override, choices
from longdoc.progress import show_notices
from longdoc.sweeps.launcher import run_jobs
from longdoc.sweeps.run_folder import RunFolder
from longdoc.training.trainer_settings import TrainerSettings


def submit(runs: Sequence[RunFolder], sweep: Path, composer: Composer, arguments: Sequence[str]) -> dict[Path, str]:
    """Wait for the jobs, and return why each failed one failed."""
    if not runs:
        return {}

    def task(config: Any) -> None:
        show_notices()
        run_jobs([runs[config.job_number]], sweep)

    logs = sweep.resolve() / "logs"
    typed = [choices(argument, True, composer.options)[0] for argument in arguments]
    ours = {
        "hydra.sweep.dir": QuotedString(str(logs), Quote.single).with_quotes(),
        "hydra.output_subdir": None,
        "hydra/job_logging": "none",
    }
    config, _ = composer.overridden([*typed, *(Override(key, value) for key, value in ours.items())])
    config.trainer.devices = max(TrainerSettings.of(run.job).processes(gpus=1) for run in runs)
    HydraConfig.instance().set_config(config)
    reason = f"no result; see {logs}"
    try:
        with own_hydra(CONF) as loader:
            context = HydraContext(config_loader=loader, callbacks=Callbacks(config))
            launcher = Plugins.instance().instantiate_launcher(context, task, config)
            launcher.launch([[f"+job_number={number}"] for number in range(len(runs))], initial_job_idx=0)
    except Exception as error:  # each launcher has its own kinds
        reason += f". The launcher failed with {error!r:.300}"
    return {run.job.output: reason for run in runs if not run.result()}
