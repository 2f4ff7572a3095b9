import subprocess
import sys

import pytest
import tiny
import torch
import yaml

from longdoc import Classifier, run
from longdoc.config.composer import Composer
from longdoc.config.settings import Job
from longdoc.training.module import DocumentModule


def test_a_run_reports_itself(train, capsys):
    table = [row | {"label": {"tax": 1, "labour": 5, "land": 10}[row["label"]]} for row in tiny.rows()]
    folder = train("method.max_tokens=40", rows=table)
    printed, result = capsys.readouterr(), tiny.result_of(folder)
    rows = tiny.read_rows(folder / "predictions.jsonl")
    assert len({row["id"] for row in rows}) == len(rows) == result["data"]["documents"]["test"] == 12
    assert list(rows[0]["probabilities"]) == ["1", "5", "10"]
    assert all(row["prediction"] == max(row["probabilities"], key=row["probabilities"].get) for row in rows)
    assert result["cost"]["train_tokens"] == 42 * 40 * result["stages"]["main"]["epochs"]
    assert result["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert (result["method"], result["fusion"], result["data"]["cut_documents"]) == ("truncation", None, 48)
    assert "majority class" in printed.out and "95% interval" in printed.out and "\nNext: " in printed.out
    assert "48 of 48 training" in printed.err and "will take about" in printed.err and "longer than" not in printed.err
    assert yaml.safe_load((folder / "config.yaml").read_text())["method"]["max_tokens"] == 40


def test_the_seed_changes_training_and_not_the_splits(train):
    first, same, other = (train(f"seed={seed}", "train.epochs=1") / "predictions.jsonl" for seed in (0, 0, 1))
    assert first.read_bytes() == same.read_bytes() != other.read_bytes()
    assert [row["id"] for row in tiny.read_rows(first)] == [row["id"] for row in tiny.read_rows(other)]


def test_a_bad_learning_rate_is_warned_of(train, capsys):
    result = tiny.result_of(train("train.lr=10"))
    assert "Warning: The model predicts one class only" in capsys.readouterr().out
    assert result["test"]["macro_f1"] == result["majority"]["macro_f1"]


def test_training_stops_early_and_keeps_the_best_weights(train, monkeypatch):
    scores, weights = iter([0.9, 0.5, 0.6, 0.7, 0.1]), []

    def calibrated_metrics(method, logits, targets):
        weights.append(method.head.weight.clone())
        return {"macro_f1": 0.5, "loss": next(scores)}

    monkeypatch.setattr(DocumentModule, "calibrated_metrics", calibrated_metrics)
    folder = train("train.epochs=9", "train.patience=2")
    stage = tiny.result_of(folder)["stages"]["main"]
    assert (stage["epochs"], stage["best_epoch"]) == (4, 2)
    assert torch.equal(Classifier.load(folder, device="cpu").saved.model.network.head.weight, weights[1])


def test_the_token_budget_does_not_change_what_is_learnt(train, tmp_path):
    encoder = tiny.save_tiny_encoder(tmp_path, hidden_dropout_prob=0.0)
    overrides = f"encoder.name={encoder}", "train.epochs=1", "train.calibration=none"
    small, large = (
        tiny.read_rows(train(*overrides, f"train.batch_tokens={n}") / "predictions.jsonl") for n in (16, 999)
    )
    assert tiny.probabilities(small) == pytest.approx(tiny.probabilities(large), abs=1e-3)


def test_balanced_class_weights_lift_a_rare_class(train):
    table = [row | {"label": "rare" if number % 6 == 0 else "usual"} for number, row in enumerate(tiny.rows("binary"))]
    words = ["train.calibration=none", "dataset.benchmark=true"]
    runs = (train(f"train.class_weights={how}", *words, rows=table) for how in ("none", "balanced"))
    plain, balanced = (tiny.probabilities(tiny.read_rows(one / "predictions.jsonl"))[:, 0].mean() for one in runs)
    assert balanced > plain + 0.1


@pytest.mark.parametrize(
    ("method", "steps"),
    [("truncation", 15), ("fusion method.rounds=1", 50), ("fusion", 50), ("robert", 40), ("hybrid", 15)],
)
def test_an_interrupted_run_resumes_to_the_same_predictions(train, tmp_path, monkeypatch, capsys, method, steps):
    taken, step = [], DocumentModule.training_step

    def counted(self, batch, index):
        taken.append(index)
        if len(taken) == stop_at:
            raise KeyboardInterrupt
        return step(self, batch, index)

    monkeypatch.setattr(DocumentModule, "training_step", counted)
    words = [*f"method={method}".split(), *["method.max_tokens=10"] * (method == "hybrid")]  # so that it samples chunks
    stop_at = None
    whole, needed = train(*words), len(taken)
    stop_at = needed + steps
    with pytest.raises(SystemExit):
        train(*words, output=tmp_path)
    assert not (tmp_path / "result.json").exists()
    train(*words, output=tmp_path)
    assert ("round1_part3: already trained" if method == "fusion" else "resuming after") in capsys.readouterr().err
    assert len(taken) - stop_at < needed
    assert (tmp_path / "predictions.jsonl").read_bytes() == (whole / "predictions.jsonl").read_bytes()
    assert tiny.result_of(tmp_path)["cost"]["train_tokens"] == tiny.result_of(whole)["cost"]["train_tokens"]


def test_a_folder_is_never_taken_from_another_run(train, arguments, refusal, tmp_path):
    folder = train("method=linear")
    before = (folder / "result.json").read_bytes()
    train("method=linear", "train.lr=0.5", "fusion=ties", output=folder)  # these make no difference to it
    assert "seed" in refusal("run", *arguments("method=linear", "seed=2", f"output={folder}"))
    assert "its data" in refusal("run", *arguments("method=linear", f"output={folder}", rows=tiny.rows(seed=1)))
    assert (folder / "result.json").read_bytes() == before
    (tmp_path / "thesis.txt").write_text("mine")
    assert "something other than" in refusal("run", *arguments("method=linear", f"output={tmp_path}"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("train.epoch=2", "Did you mean train.epochs?"),
        ("+train.epoch=2", "Unknown option train.epoch"),
        ("+colour=red", "Unknown option colour"),
        ("method.parts=2", "Unknown option method.parts for method=truncation"),
        ("method=fuson", "Choose from auto, fusion, "),
        ("method", "key=value"),
        ("hydra.run.dir=x", "Folders are set by output"),
        ("train=3", "section"),
        ("seed=1,2", "add -m"),
        ("train.lr=-1", "train.lr=-1 cannot work"),
        ("train.lr=fast", "train.lr=fast cannot work"),
        ("train.threshold=0.3", "multi-label"),
        ("method.max_tokens=513", "at most 512 tokens"),
        ("method.keep=middle", "method.keep=middle cannot work"),
        ("method=fusion fusion=ties fusion.keep=2", "fusion.keep=2 cannot work"),
        ("method=tobert method.heads=3", "multiple of method.heads"),
        ("trainer.max_stepz=3", "Unknown option trainer.max_stepz"),
        ("trainer.limit_val_batches=2", "scale.validation"),
        ("trainer.max_steps=-5", "Lightning refuses"),
        ("trainer.precision=8", "trainer.precision=8 cannot work"),
        ("wandb.project=a/b", "wandb.project=a/b cannot work"),
        ("encoder.name=/no/such/folder", "Cannot load the encoder"),
        ("dataset.text=body", "label"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(arguments, refusal, tmp_path, overrides, message):
    assert message in refusal("run", *arguments(*overrides.split()), f"output={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_an_encoder_saved_without_its_tokenizer_is_refused(arguments, refusal, tmp_path):
    tiny.tiny_model().save_pretrained(tmp_path)
    assert "tokenizer" in refusal("run", *arguments(f"encoder.name={tmp_path}", f"output={tmp_path / 'run'}"))


def test_a_shared_key_that_is_not_used_gets_a_notice(train, capsys):
    settings = tiny.result_of(train("method=linear", "fusion=ties", "method.max_tokens=64"))["settings"]
    notices = capsys.readouterr().err
    assert all(f"{key} does not apply" in notices for key in ("fusion", "method.max_tokens", "encoder.name"))
    assert not {"fusion", "encoder"} & set(settings)


def test_lightning_gets_the_trainer_keys(train):
    result = tiny.result_of(train("trainer.max_steps=2", "method.max_tokens=10", "train.batch_size=6"))
    assert result["cost"]["train_tokens"] == 2 * 6 * 10


@pytest.mark.parametrize(
    "name", ["قضايا (1).csv", "a,b=c & d#'e.csv", "010", "no", "${HOME}.csv", "~x[1].csv", "a\\${b"]
)
def test_values_are_taken_as_a_shell_user_types_them(name):
    settings = Composer().grid(["dataset=files", f"dataset.path={name}", f"dataset.text={name}"], False)[0].settings
    assert settings["dataset"]["path"] == settings["dataset"]["text"] == name


@pytest.mark.parametrize(
    ("scale", "language", "label"),
    [
        ("full", "en", "bert"),
        ("full", "ar", "arabert"),
        ("small", "en", "minilm"),
        ("smoke", "fr", "multilingual_minilm"),
    ],
)
def test_the_default_encoder_suits_the_language_and_scale(scale, language, label):
    composer = Composer()
    job = Job.checked(composer.grid(["method=truncation", f"scale={scale}", "output=x"], False)[0].settings)
    assert job.with_encoder(language, composer.encoders()).encoder.label == label


def test_a_scale_says_what_it_leaves_out(train):
    result = tiny.result_of(train("method=linear", "scale=smoke", "scale.train=9", "scale.max_words=40"))
    notes = " ".join(result["data"]["notes"])
    assert "keeps 9 of 42 train documents" in notes and "first 40 words" in notes
    assert result["data"]["unread_share"] > 0


def test_no_document_text_reaches_wandb(arguments, tmp_path):
    table = [row | {"text": f"MARKER {row['text']}", "id": f"MARKER{row['id']}"} for row in tiny.rows()]
    words = arguments("method=fusion", "wandb.mode=auto", "train.epochs=1", f"output={tmp_path}", rows=table)
    subprocess.run([sys.executable, "-m", "longdoc.run", *words], check=True, stdin=subprocess.DEVNULL)
    logged = b"".join(path.read_bytes() for path in (tmp_path / "wandb").rglob("*") if path.is_file())
    assert b"stage_part2/loss" in logged and b"test/macro_f1" in logged
    assert b"marker" not in logged.lower() and b"levy" not in logged


def test_help_and_mistakes_do_not_wait_for_torch():
    code = "import sys; from longdoc import cli\ntry: cli.main(sys.argv[1:])\nfinally: print('torch' in sys.modules)"
    for words in (["--help"], ["run", "trian.lr=1"], ["run", "train.lr=0"]):
        done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
        assert done.stdout.endswith("False\n") and "Traceback" not in done.stderr


def test_cfg_prints_the_settings(capsys):
    run.main(["method=robert", "--cfg", "job", "train.lr=2e-5"])
    printed = yaml.safe_load(capsys.readouterr().out)
    assert (printed["method"]["name"], printed["train"]["lr"]) == ("robert", 2e-5)
