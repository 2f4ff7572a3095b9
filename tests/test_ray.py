"""The manual's script for Ray Data, as written, on local workers."""

import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
from test_installed import blocks

from longdoc import Classifier

# Ray keeps to the loopback, and reports nothing.
LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
START = "import ray; ray.init('local', num_cpus=4, include_dashboard=False, object_store_memory=10**8)\n"


@pytest.mark.slow
@pytest.mark.parametrize(("method", "kind"), [("linear", "multilabel"), ("truncation", "multiclass")])
def test_ray_data_labels_a_parquet_data_set_as_predict_does(train, tmp_path, method, kind):
    pytest.importorskip("ray")
    run = train(f"method={method}", "train.epochs=1", rows=tiny.rows(kind), output=tmp_path / "runs/cases")
    texts = [None, *(row["text"] for row in tiny.rows(kind, count=899, seed=7))]
    table = pa.table({"id": range(900), "text": texts})
    pq.write_to_dataset(table, tmp_path / "documents", max_rows_per_file=300, row_group_size=300)
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")  # or Ray looks for a cloud
    (script,) = blocks("docs/ray.md", "python")
    environment = os.environ | LOCAL | {"HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", START + script], cwd=tmp_path, env=environment, check=True)

    empty, *rows = pq.read_table(tmp_path / "labels").sort_by("id").to_pylist()
    expected = Classifier.load(run).predict(texts[1:])
    assert (empty["prediction"], empty["problem"]) == (None, "The document is empty.")
    assert [row["prediction"] for row in rows] == [row["prediction"] for row in expected]
    assert tiny.probabilities(rows) == pytest.approx(tiny.probabilities(expected), abs=1e-4)
