import re
from pathlib import Path

import longdoc

# As in docs/architecture.md, from the top.
LAYERS = [
    "__init__ __main__ cli commands run estimator",
    "sweeps",
    "auto",
    "methods",
    "training",
    "inference",
    "results",
    "models",
    "data encoder merging",
    "config storage progress process errors",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_down_and_only_the_config_and_the_cluster_know_hydra():
    package = Path(longdoc.__file__).parent
    for path in package.rglob("*.py"):
        top, code = Path(path.relative_to(package).parts[0]).stem, path.read_text(encoding="utf-8")
        imported = re.findall(r"^\s*from longdoc(?:\.| import )(\w+)", code, flags=re.MULTILINE)
        assert all(DEPTH[name] >= DEPTH[top] for name in imported), path
        knows_hydra = re.search(r"^\s*(from|import) (hydra|omegaconf)", code, flags=re.MULTILINE)
        assert top == "config" or path.name == "cluster.py" or not knows_hydra, path
