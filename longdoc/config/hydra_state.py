"""Hydra keeps its state in globals, which may belong to the user's own Hydra application."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase
from omegaconf.basecontainer import BaseContainer

_LOCK = threading.RLock()


@contextmanager
def own_hydra(folder: Path) -> Iterator[ConfigLoader]:
    """Within the block, Hydra reads `folder` and knows nothing of the user's application, which is then put back."""
    with _LOCK:
        Plugins.instance()  # plug-ins store their configs when they are first found
        application, base, store = GlobalHydra.instance(), VersionBase.instance(), ConfigStore.instance()
        version, stored, job = base.version_base, store.repo, JobRuntime().get("name")
        resolvers = BaseContainer._resolvers  # OmegaConf has no public way to put one back
        try:
            GlobalHydra.set_instance(copy.copy(application))
            GlobalHydra.instance().clear()
            BaseContainer._resolvers = dict(resolvers)
            # A user's schema called "config" would be applied to our config.yaml.
            store.repo = {name: node for name, node in stored.items() if name.startswith(("hydra", "_dummy"))}
            initialize_config_dir(str(folder), job_name="longdoc", version_base="1.3")
            yield GlobalHydra.instance().config_loader()
        finally:
            GlobalHydra.set_instance(application)
            base.version_base, store.repo, BaseContainer._resolvers = version, stored, resolvers
            JobRuntime().set("name", job)
