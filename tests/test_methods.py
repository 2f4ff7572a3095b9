import json
import random
import shutil

import numpy as np
import pytest
import safetensors.torch
import tiny
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from longdoc import Classifier, cli, run
from longdoc.data.loading import load_corpus
from longdoc.methods.key_sentence import KeySentence
from longdoc.methods.merge_rules import RULES
from longdoc.training.stages import StageRunner

# What a random encoder learns from 70 documents depends on the split, and a benchmark's split never changes.
FIXED_SPLITS = "dataset.benchmark=true"


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("method", tiny.METHODS)
def test_each_method_learns_and_reloads_to_the_same_scores(train, method, kind):
    table = list(tiny.rows(kind, count=100))
    folder = train(f"method={method}", "train.min_updates=80", FIXED_SPLITS, rows=table)
    result, rows = tiny.result_of(folder), tiny.read_rows(folder / "predictions.jsonl")
    assert result["test"]["macro_f1"] > 0.8

    truth, predicted = ([row[key] for row in rows] for key in ("label", "prediction"))
    if kind == "multilabel":
        truth, predicted = map(MultiLabelBinarizer(classes=list(tiny.CLUES)).fit_transform, (truth, predicted))
    assert result["test"]["macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))

    texts = {row["id"]: row["text"] for row in table}
    classifier = Classifier.load(folder / "model", device="cpu")
    for batch_size in (8, 1):
        again = classifier.predict([texts[row["id"]] for row in rows], batch_size=batch_size)
        assert [row["prediction"] for row in again] == [row["prediction"] for row in rows]
        np.testing.assert_allclose(tiny.probabilities(again), tiny.probabilities(rows), atol=1e-4)

    odd = classifier.predict(["", " \n", "\u200b", "levy", "[SEP] \ud800 wage", "x" * 3000, "\u064e", "?"], evidence=2)
    assert [row["prediction"] is None and "empty" in row["problem"] for row in odd] == [True] * 3 + [False] * 5
    assert np.isfinite(tiny.probabilities(odd[3:])).all()
    assert sorted(path.name for path in folder.iterdir()) == [
        "config.yaml",
        "held_out.npz",
        "model",
        "predictions.jsonl",
        "result.json",
    ]


@pytest.mark.parametrize("method", tiny.METHODS)
def test_a_clue_past_token_600_is_found_by_all_but_truncation(train, method):
    table = list(tiny.rows("binary", count=60, before=550))
    for row in table:
        row["text"] += f" {tiny.clue(row['label'])}" * 7  # a random encoder needs a longer passage than a trained one
    folder = train(f"method={method}", "train.min_updates=60", "dataset.test_share=0.3", rows=table)
    score = tiny.result_of(folder)["test"]["macro_f1"]
    assert score < 0.75 if method == "truncation" else score > 0.9


@pytest.mark.parametrize(
    "overrides",
    [
        "method=sentence_aggregation method.pooling=vote",
        "method=sentence_aggregation method.pooling=max train.class_weights=balanced",
        "method=key_sentence method.selection=textrank method.max_tokens=48",
        "method=key_sentence method.selection=random method.max_tokens=48",
        "method=key_sentence method.similarity=angular method.max_tokens=48",
        "method=robert method.joint=true method.residual=false method.max_tokens=32 train.batch_tokens=40",
        "method=tobert method.joint=true method.max_tokens=32",
        "method=linear method.ngrams=2 train.class_weights=balanced",
        "encoder.pooling=mean encoder.attention_dropout=0.1",
        *(f"method=fusion fusion={rule}" for rule in RULES if rule != "average"),
    ],
)
def test_variants_learn(train, overrides):
    assert tiny.result_of(train(*overrides.split(), "train.min_updates=50", FIXED_SPLITS))["test"]["macro_f1"] > 0.6


@pytest.mark.parametrize("family", ["roberta", "distilbert", "modernbert", "longformer", "mpnet", "albert"])
def test_other_families_train_and_reload(train, tmp_path, family):
    encoder = tiny.save_tiny_encoder(tmp_path, family)
    folder = train(f"encoder.name={encoder}", "encoder.pooling=mean", "train.min_updates=50")
    assert tiny.result_of(folder)["test"]["macro_f1"] > 0.8


def test_modernbert_reads_8192_tokens_through_truncation(train, tmp_path):
    folder = train(f"encoder.name={tiny.save_tiny_encoder(tmp_path, 'modernbert')}", "train.epochs=1")
    whole, cut = Classifier.load(folder).predict(["the " * 8190, "the " * 8191])
    assert cut["read"] < whole["read"] == 1


@pytest.mark.parametrize(
    ("keep", "spans"), [("head", [(0, 8)]), ("tail", [(12, 20)]), ("head_tail", [(0, 2), (14, 20)])]
)
def test_truncation_keeps_what_it_is_told_to(train, keep, spans):
    method = Classifier.load(train(f"method.keep={keep}", "method.max_tokens=10", "train.epochs=1")).saved.model.network
    assert method.choose(next(method.tokenizer(["the " * 20]))) == [spans]


@pytest.mark.parametrize("layers", ["all", "encoder", "hidden"])
def test_fusion_follows_the_paper(train, monkeypatch, layers):
    seen, run_stage = {}, StageRunner.run

    def watched(runner, stage):
        before = {name: tensor.clone() for name, tensor in stage.module.state_dict().items()}
        logits = run_stage(runner, stage)
        after = {name: tensor.clone() for name, tensor in stage.module.state_dict().items()}
        seen[stage.name] = before, after, {example.text for example in stage.train}
        return logits

    monkeypatch.setattr(StageRunner, "run", watched)
    table = [*tiny.rows(), {"id": "short", "text": "levy duty", "label": "tax", "split": "train"}]
    of_paper = "method.pooling=mean", "method.held_out=0.2", f"method.merged_layers={layers}"
    train("method=fusion", *of_paper, "train.epochs=1", rows=table)
    *parts, (merged, _, held_out) = seen.values()
    assert list(seen) == ["part1", "part2", "part3", "fused"]
    assert len(held_out) == round(0.2 * len(held_out | parts[0][2]))
    for before, _, documents in parts:
        torch.testing.assert_close(before, parts[0][0])
        assert not documents & held_out
    for name, tensor in merged.items():
        kept = (layers != "all" and name.startswith("head")) or (layers == "hidden" and "embeddings" in name)
        torch.testing.assert_close(tensor, parts[0][0][name] if kept else sum(part[1][name] for part in parts) / 3)


def test_key_sentences_are_chosen_once_whatever_the_labels(train, monkeypatch):
    table = list(tiny.rows(count=30, before=90, seed=5))
    for number, row in enumerate(table):
        row["split"] = ["train", "train", "validation", "test"][number % 4]
    overrides = "method=key_sentence", "method.max_tokens=64", "train.epochs=1"
    first = tiny.result_of(train(*overrides, rows=table))
    chosen, choose = [], KeySentence.choose
    monkeypatch.setattr(KeySentence, "choose", lambda method, text: chosen.append(text) or choose(method, text))
    train(*overrides, "seed=2", rows=[row | {"label": "ab"[number % 3 == 0]} for number, row in enumerate(table)])
    assert len(chosen) == first["data"]["documents"]["test"]


def test_a_50000_word_document_trains_within_the_token_budget(train, monkeypatch):
    from longdoc.encoder import engine

    sizes, pack = [], engine.Pack
    monkeypatch.setattr(engine, "Pack", lambda lengths, device: sizes.append(sum(lengths)) or pack(lengths, device))
    huge = {"id": "huge", "text": tiny.filler(random.Random(0), 50_000), "label": "tax", "split": "train"}
    overrides = "method=robert", "method.joint=true", "train.epochs=1", "train.batch_tokens=1000"
    result = tiny.result_of(train(*overrides, rows=[*tiny.rows(), huge]))
    assert max(sizes) <= 1000
    assert result["data"]["cut_documents"] == 0
    assert result["stages"]["documents"]["tokens"] > 50_000


def test_linear_is_scikit_learns_pipeline(arguments, tmp_path):
    words = arguments("method=linear", "method.c_grid=[0.3]", f"output={tmp_path}")
    run.main(words)
    corpus = load_corpus(
        {"name": "", "_target_": "longdoc.data.corpora.files.load", "path": words[1].partition("=")[2]}
    )
    vectorizer = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")
    features = vectorizer.fit_transform([document.text for document in corpus.train])
    machine = LinearSVC(C=0.3, random_state=0).fit(features, [document.labels[0] for document in corpus.train])
    texts = [document.text for document in corpus.test]
    margins = Classifier.load(tmp_path).saved.model.score(texts).logits
    np.testing.assert_allclose(margins, machine.decision_function(vectorizer.transform(texts)), atol=1e-3)


@pytest.mark.parametrize("method", ["truncation", "linear"])
def test_arabic_normalisation_is_saved_with_the_model(train, method):
    table = [
        {"text": f"كتب الولد {'درس ' * n}{label}", "label": label} for n in range(15) for label in tiny.ARABIC[-2:]
    ]
    plain, marked = Classifier.load(train(f"method={method}", rows=table)).predict(["كتب رياضة", "كَتَبَ رِيَـــاضَةٌ"])
    assert (marked["prediction"], marked["probabilities"]) == ("رياضة", plain["probabilities"])
    kept = Classifier.load(train(f"method={method}", "normalize_arabic=false", rows=table))
    assert kept.predict(["كَتَبَ رِيَـــاضَةٌ"])[0]["probabilities"] != kept.predict(["كتب رياضة"])[0]["probabilities"]


def test_a_longformer_repeats_exactly_and_exports_to_transformers(train, tmp_path):
    table = list(tiny.rows(count=15, before=600))
    overrides = "method=longformer", "method.max_tokens=1024", "train.epochs=1"
    folder, again = train(*overrides, rows=table), train(*overrides, rows=table)
    assert (folder / "predictions.jsonl").read_bytes() == (again / "predictions.jsonl").read_bytes()

    cli.main(["export", str(folder), str(tmp_path / "long")])
    model = transformers.AutoModel.from_pretrained(tmp_path / "long")
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path / "long")(table[0]["text"], return_tensors="pt")
    is_first = (torch.arange(inputs["input_ids"].shape[1]) == 0).long()[None]
    head = safetensors.torch.load_file(tmp_path / "long" / "head.safetensors")
    theirs = torch.nn.functional.linear(model(**inputs, global_attention_mask=is_first)[0][:, 0], **head)
    assert isinstance(model, transformers.LongformerModel) and is_first.shape[1] > 600
    ours = Classifier.load(folder, device="cpu").predict([table[0]["text"]])
    np.testing.assert_allclose(tiny.probabilities(ours), theirs.softmax(1).detach(), atol=1e-4)

    native = train(*overrides, f"encoder.name={tmp_path / 'long'}", rows=table)
    shutil.rmtree(tmp_path / "long")
    assert Classifier.load(native).predict([table[0]["text"]])[0]["read"] == 1
    assert json.loads((native / "model" / "encoder.json").read_text())["config"]["model_type"] == "longformer"


@pytest.mark.slow
def test_minilm_learns_from_a_hundred_documents_with_default_settings(train, minilm):
    topics = {
        "sport": ["goal", "match", "coach", "league", "referee"],
        "food": ["soup", "oven", "flour", "chef", "pasta"],
    }
    rng = random.Random(0)
    table = [
        {"text": f"Note {number}: {rng.choice(words)}.", "label": label}
        for number in range(50)
        for label, words in topics.items()
    ]
    assert (
        tiny.result_of(train(f"encoder.name={minilm}", "train.min_updates=150", rows=table))["test"]["macro_f1"] > 0.9
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["auto", "16"])
@pytest.mark.parametrize("method", tiny.METHODS)
def test_a_model_trained_on_a_gpu_predicts_on_a_cpu(train, method, precision):
    table = list(tiny.rows(count=100))
    overrides = f"method={method}", "trainer.accelerator=gpu", f"trainer.precision={precision}", "train.min_updates=80"
    rows = Classifier.load(train(*overrides, rows=table), device="cpu").predict([row["text"] for row in table])
    assert np.mean([row["prediction"] == true["label"] for row, true in zip(rows, table, strict=True)]) > 0.8
