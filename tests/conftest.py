import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep tests away from the user's caches, corpora and W&B account."""
    home = tmp_path_factory.mktemp("home")
    for name in ("LONGDOC_CACHE", "WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        os.environ[name] = str(home / name.lower())
    os.environ.pop("LONGDOC_DATA", None)
    os.environ["WANDB_MODE"] = "offline"


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tiny import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def minilm():
    from longdoc.encoder.loading import pretrained_config
    from longdoc.errors import LongdocError

    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        pretrained_config(name)
    except LongdocError:
        pytest.skip("MiniLM cannot be downloaded")
    return name
