import json
import logging
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest

from longdoc.errors import LongdocError
from longdoc.training import dashboard, tracking

METRICS = {"accuracy": 0.75, "macro_f1": 0.7}
RESULT = {
    "method": "fusion",
    "fusion": "average",
    "dataset": "cases",
    "encoder": "minilm",
    "scale": "small",
    "validation": METRICS,
    "test": METRICS,
    "majority": METRICS,
    "per_class": {label: {"precision": 1, "recall": 0.5, "f1": 0.6, "support": 2} for label in ("tax", "عمل")},
    "confusion": [[2, 0], [1, 1]],
    "task": {"classes": ["tax", "عمل"]},
    "cost": {"train_seconds": 2.0, "train_tokens": 100, "predict_seconds": 0.5, "peak_memory_mb": 900},
    "data": {"documents": {"test": 4}, "notes": ["SECRET-MARKER"]},
    "warnings": ["SECRET-MARKER"],
}
MADE_UP_KEY = "0" * 40

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")


@contextmanager
def no_account(home):
    """No credentials, and a server address on a loopback port that refuses connections."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("HOME", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DIR"):
            patch.setenv(name, str(home))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.chdir(home)
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        wandb = tracking.import_wandb()
        wandb.teardown()
        yield wandb
        wandb.teardown()


@pytest.fixture
def wandb(tmp_path_factory):
    with no_account(tmp_path_factory.mktemp("home")) as module:
        yield module


def job(folder, mode="auto", project="longdoc"):
    settings = {"train": {"lr": 0.001}, "seed": 1}
    return tracking.track(
        settings, folder=folder, name=folder.name, group="sweep", mode=mode, project=project, entity=None
    )


def train(tracker):
    for stage in ("part1", "fused"):
        for step in (1, 2):
            tracker.log_step(stage, step, {"loss": 1 / step, "lr": 0.001, "tokens_per_second": 50})
        tracker.log_epoch(stage, 1, {"macro_f1": 0.7, "loss": 0.4})
    tracker.log_result(RESULT)


def records(folder, kind):
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(log)]
    cached = folder / "records.jsonl"
    if not cached.exists():
        environment = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
        cached.write_bytes(subprocess.run(command, check=True, capture_output=True, env=environment).stdout)
    return [row[kind] for row in map(json.loads, cached.read_bytes().splitlines()) if row["type"] == kind]


def merged(folder, kind):
    return {key: value for record in records(folder, kind) for key, value in record.get("update", {}).items()}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Three offline jobs in one process: one finishes, one raises, and one is stopped as Lightning stops it."""
    root = tmp_path_factory.mktemp("sweep")
    (root / "model").mkdir()
    (root / "model/model.safetensors").write_text("weights")
    with no_account(tmp_path_factory.mktemp("home")), pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_RUN_ID", "shared")
        patch.setattr(socket, "gethostname", lambda: "SECRET-MARKER-host")
        with job(root / "finished") as tracker:
            print("SECRET-MARKER")
            train(tracker)
            tracker.log_model(root / "model")
        for name, error in (("failed", ValueError("SECRET-MARKER")), ("stopped", SystemExit(0))):
            with pytest.raises(type(error)), job(root / name):
                raise error
    return root


def test_each_job_is_a_run_of_its_own_with_its_exit_code(sweep):
    folders = [sweep / name for name in ("finished", "failed", "stopped")]
    runs = [records(folder, "run")[0] for folder in folders]
    assert len({run["run_id"] for run in runs}) == 3
    assert {run["run_group"] for run in runs} == {"sweep"}
    assert runs[0]["config"]["update"]["train"] == {"lr": 0.001}
    assert [records(folder, "exit")[0]["exit_code"] for folder in folders] == [0, 1, 1]


def test_curves_have_an_axis_for_each_stage_and_one_that_runs_through_them(sweep):
    history = [record["item"] for record in records(sweep / "finished", "history")]
    assert [row["train/step"] for row in history if "train/loss" in row] == [1, 2, 3, 4]
    assert [row["train/epoch"] for row in history if "train/validation_loss" in row] == [1, 2]
    assert [row["stage_fused/step"] for row in history if "stage_fused/loss" in row] == [1, 2]
    axes = {record["name"]: record.get("step_metric") for record in records(sweep / "finished", "metric")}
    assert axes["stage_part1/loss"] == "stage_part1/step"
    assert axes["stage_part1/validation_loss"] == "stage_part1/epoch"


def test_the_result_and_the_model_are_recorded_inside_the_run_folder(sweep):
    folder = sweep / "finished"
    summary = merged(folder, "summary")
    assert (summary["test/macro_f1"], summary["cost/train_tokens_per_second"]) == (0.7, 50)
    confusion, per_class = (json.loads(path.read_bytes())["data"] for path in sorted(folder.rglob("*.table.json")))
    assert confusion == [["tax", "tax", 2], ["عمل", "tax", 1], ["عمل", "عمل", 1]]
    assert per_class[1] == ["عمل", 1, 0.5, 0.6, 2]
    *tables, model = [record["manifest"]["contents"] for record in records(folder, "artifact")]
    assert [entry["path"] for entry in model] == ["model.safetensors"]
    assert all(Path(entry["local_path"]).is_relative_to(folder) for table in tables for entry in table)


def test_no_console_output_error_text_or_host_name_is_recorded(sweep):
    sent = [path for pattern in ("*.wandb", "files/**/*.*") for path in sweep.glob(f"*/wandb/offline-*/{pattern}")]
    assert len(sent) == 5  # three runs and two tables
    assert not [path for path in sent if b"SECRET-MARKER" in path.read_bytes()]


def test_every_key_of_the_dashboard_exists_in_a_run(sweep, wandb):
    folder = sweep / "finished"
    history = [record["item"].keys() for record in records(folder, "history")]
    summary, config = merged(folder, "summary"), merged(folder, "config")
    workspace = dashboard.build_workspace("team", "longdoc")
    assert sum(bool(one.panels) for one in workspace._to_model().spec.section.panel_bank_config.sections) == 4
    for panel in [panel for section in workspace.sections for panel in section.panels]:
        match type(panel).__name__:
            case "LinePlot":
                assert any({panel.x, *panel.y} <= keys for keys in history), panel.title
            case "ScatterPlot":
                assert {panel.x, panel.y} <= summary.keys(), panel.title
            case "BarPlot":
                section, name = panel.groupby.name.split(".")
                assert set(panel.metrics) <= summary.keys() and config[section][name], panel.title
            case _:
                assert summary[f"{panel.table_name}._type"] == "table-file"


def test_disabled_tracking_does_not_import_wandb(tmp_path):
    script = """
import pathlib, sys
from longdoc.training.tracking import track
for mode in ("disabled", "auto"):
    with track({}, folder=pathlib.Path("run"), name="a", group=None, mode=mode, project="p", entity=None) as tracker:
        tracker.log_step("main", 1, {"loss": 1.0})
        tracker.log_result({})
        tracker.log_model(pathlib.Path("model"))
print("wandb" in sys.modules)
"""
    environment = os.environ | {"WANDB_MODE": "disabled"}
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment).strip() == b"False"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("mode", "environment", "expected"),
    [
        ("auto", {}, "offline"),
        ("auto", {"WANDB_API_KEY": MADE_UP_KEY}, "online"),
        ("auto", {"WANDB_API_KEY": MADE_UP_KEY, "WANDB_MODE": "offline"}, "offline"),
        ("online", {"WANDB_API_KEY": MADE_UP_KEY, "WANDB_MODE": "offline"}, "online"),
    ],
)
def test_the_mode_follows_the_login_and_the_environment(
    wandb, tmp_path, monkeypatch, caplog, mode, environment, expected
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(wandb, "init", Mock(return_value=Mock(dir="files")))
    with caplog.at_level(logging.INFO, tracking.__name__), job(tmp_path, mode):
        assert wandb.init.call_args.kwargs["mode"] == expected
    assert ("Not logged in" in caplog.text) == (not environment)


@pytest.mark.parametrize("command", ["offline", "disabled"])
def test_auto_follows_the_wandb_command(wandb, monkeypatch, command):
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    subprocess.run([sys.executable, "-m", "wandb", command], check=True, capture_output=True)
    assert (tracking.choose_mode("auto"), tracking.choose_mode("online")) == (command, "online")


def test_checking_the_login_leaves_no_socket_for_other_machines_to_inherit(wandb, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    before = dict(os.environ)
    assert tracking.choose_mode("online") == tracking.choose_mode("auto") == "online"
    assert os.environ == before


def test_a_resumed_job_goes_on_in_its_run(wandb, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    run = Mock(dir="files", resumed=True, summary={"stage_part1/step": 40, "stage_part1/loss": 0.5})
    monkeypatch.setattr(wandb, "init", Mock(return_value=run))
    for name in ("a", "a", "b"):
        with job(tmp_path / name) as tracker:
            tracker.log_step("part2", 5, {"loss": 1.0})
    first, again, other = (call.kwargs for call in wandb.init.call_args_list)
    assert first["id"] == again["id"] != other["id"] and again["resume"] == "allow"
    assert run.log.call_args.args[0]["train/step"] == 45


def test_a_result_with_no_test_split_logs_its_estimate(wandb, tmp_path, caplog):
    untested = dict.fromkeys(["test", "majority", "per_class", "confusion"]) | {"estimate": {"macro_f1": 0.6}}
    with job(tmp_path, "offline") as tracker:
        tracker.log_result(RESULT | untested)
    assert merged(tmp_path, "summary")["estimate/macro_f1"] == 0.6 and "could not" not in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [({"mode": "online"}, "wandb login"), ({"mode": "on"}, "choose one of"), ({"project": "a/b"}, "wandb.project")],
)
def test_settings_that_cannot_work_are_refused(wandb, tmp_path, options, message):
    with pytest.raises(LongdocError, match=message), job(tmp_path, **options):
        pass


def test_a_server_that_cannot_be_reached_leaves_an_offline_run(wandb, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    monkeypatch.setattr(tracking, "CONNECT_SECONDS", 1.0)
    with job(tmp_path) as tracker:
        train(tracker)
    assert "cannot be reached" in caplog.text
    assert merged(tmp_path, "summary")["test/macro_f1"] == 0.7


class OpensRuns(BaseHTTPRequestHandler):
    """Just enough of a W&B server for a run to start."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = (request.get("variables") or {}).get("name")
        run = {"id": "a", "name": name, "displayName": "a", "project": {"name": "p", "entity": {"name": "me"}}}
        body = json.dumps({"data": {"viewer": {"id": "me", "entity": "me"}, "upsertBucket": {"bucket": run}}})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def test_losing_the_server_midway_neither_fails_nor_hangs_the_job(wandb, tmp_path, monkeypatch, caplog):
    server = ThreadingHTTPServer(("127.0.0.1", 0), OpensRuns)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    monkeypatch.setenv("WANDB_HTTP_TIMEOUT", "1")
    monkeypatch.setattr(tracking, "UPLOAD_SECONDS", 1.0)
    with job(tmp_path) as tracker:
        server.shutdown()
        server.server_close()
        train(tracker)
    (run,) = tmp_path.glob("wandb/run-*")
    assert "cannot be reached" not in caplog.text
    assert f"`wandb sync {run}` sends the rest" in caplog.text


def test_errors_from_wandb_warn_once(wandb, tmp_path, monkeypatch, caplog):
    lost = Mock(side_effect=ConnectionError("network lost"))
    run = Mock(
        dir="run/files",
        id="a",
        resumed=False,
        log=lost,
        log_artifact=lost,
        finish=Mock(side_effect=TimeoutError("too slow")),
    )
    monkeypatch.setattr(wandb, "init", Mock(return_value=run))
    with job(tmp_path, "offline") as tracker:
        train(tracker)
        tracker.log_model(tmp_path)
    assert caplog.text.count("training curves") == 1
    assert "record the model" in caplog.text and "`wandb sync run`" in caplog.text


def test_the_dashboard_needs_a_login_and_a_server(wandb, monkeypatch):
    with pytest.raises(LongdocError, match="wandb login"):
        dashboard.save_dashboard(None, "longdoc")
    wandb.teardown()
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    monkeypatch.setattr(dashboard, "CONNECT_SECONDS", 1.0)
    with pytest.raises(LongdocError, match="did not save the dashboard"):
        dashboard.save_dashboard("team", "longdoc")


@pytest.mark.parametrize(("entity", "owner"), [(None, "me"), ("team", "team")])
def test_the_dashboard_is_saved_for_the_entity(wandb, monkeypatch, entity, owner):
    from wandb_workspaces.workspaces import Workspace

    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    monkeypatch.setattr(wandb, "Api", Mock(return_value=Mock(default_entity="me")))
    monkeypatch.setattr(Workspace, "save", lambda self: Mock(url=f"{self.entity}/{self.project}"))
    assert dashboard.save_dashboard(entity, "cases") == f"{owner}/cases"
