"""Build the objects that a configuration names by `_target_`, such as Lightning's callbacks and loggers."""

from typing import Any

from hydra import utils
from hydra.errors import InstantiationException
from omegaconf.errors import OmegaConfBaseException

from longdoc.errors import LongdocError

_HYDRA_ADVICE = ", set env var HYDRA_FULL_ERROR=1 to see chained exception"


def instantiate(config: Any) -> Any:
    """Plain settings, with each dict that has a `_target_` replaced by the object that it describes."""
    try:
        return utils.instantiate({"value": config}, _convert_="all")["value"]
    except (InstantiationException, OmegaConfBaseException) as error:
        reason = " ".join(line for line in str(error).splitlines() if not line.startswith("full_key"))
        raise LongdocError(f"A _target_ cannot be built. {reason.replace(_HYDRA_ADVICE, '')}") from error
