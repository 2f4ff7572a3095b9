import re
from pathlib import Path

import longdoc

# As in docs/architecture.md, from the top.
LAYERS = [
    "__init__ __main__ cli run config overrides planning cluster",
    "training results classifier model_folder evidence export",
    "methods",
    "data encoder merging",
    "settings storage progress process errors",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_down_and_only_the_wiring_knows_hydra():
    package = Path(longdoc.__file__).parent
    for path in package.rglob("*.py"):
        depth, code = DEPTH[Path(path.relative_to(package).parts[0]).stem], path.read_text(encoding="utf-8")
        imported = re.findall(r"^\s*from longdoc(?:\.| import )(\w+)", code, flags=re.MULTILINE)
        assert all(DEPTH[name] >= depth for name in imported), path
        assert depth == 0 or not re.search(r"^\s*(from|import) (hydra|omegaconf)", code, flags=re.MULTILINE), path
