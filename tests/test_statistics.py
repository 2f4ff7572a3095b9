import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from longdoc.results.statistics import (
    Interval,
    Scores,
    Verdict,
    bootstrap,
    difference_interval,
    macro_f1,
    mean_interval,
    verdict_of,
)

LEVEL = 0.05


def one_hot(labels, classes):
    return np.eye(classes, dtype=bool)[labels]


def noisy(random, labels, classes, accuracy):
    wrong = (labels + random.integers(1, classes, len(labels))) % classes
    return np.where(random.random(len(labels)) < accuracy, labels, wrong)


def without_document_noise(by_seed):
    return Scores(np.array(by_seed), np.zeros(10), documents=10**9)


def test_single_label_scores_equal_scikit_learns_under_any_weights():
    random = np.random.default_rng(0)
    truth = random.choice(4, 40, p=[0.6, 0.3, 0.05, 0.05])
    predicted = noisy(random, truth, 5, 0.8)
    draws = random.integers(40, size=(20, 40))
    weights = np.stack([np.bincount(draw, minlength=40) for draw in draws], axis=1).astype(np.float32)
    ours = macro_f1(one_hot(truth, 6), one_hot(predicted, 6), weights, count_absent=False)
    assert ours == pytest.approx([f1_score(truth[draw], predicted[draw], average="macro") for draw in draws])


def test_multi_label_scores_count_an_absent_class_as_scikit_learn_does():
    random = np.random.default_rng(0)
    truth, predicted = random.random((2, 50, 4)) < [0.5, 0.3, 0.1, 0]
    (scores,) = bootstrap(truth, [[predicted]], count_absent=True, resamples=10)
    assert scores.mean == pytest.approx(f1_score(truth, predicted, average="macro", zero_division=0))


def test_with_one_seed_the_difference_is_scipys_paired_bootstrap():
    random = np.random.default_rng(1)
    truth = random.integers(3, size=400)
    first = noisy(random, truth, 3, 0.8)
    second = noisy(random, first, 3, 0.85)  # shares most errors, so pairing matters

    def gap(truth, first, second):
        return f1_score(truth, second, average="macro") - f1_score(truth, first, average="macro")

    theirs = stats.bootstrap(
        (truth, first, second), gap, paired=True, vectorized=False, n_resamples=500, method="percentile", random_state=0
    ).confidence_interval
    best, other = bootstrap(one_hot(truth, 3), [[one_hot(first, 3)], [one_hot(second, 3)]], count_absent=False)
    ours = difference_interval(other, best, LEVEL, comparisons=1, candidates=2)
    assert ours.estimate == pytest.approx(gap(truth, first, second))
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.005)


@pytest.mark.parametrize("comparisons", [1, 4])
def test_with_no_document_noise_the_difference_is_welchs_with_bonferroni(comparisons):
    other, best = [0.70, 0.74, 0.69], [0.80, 0.81, 0.78, 0.80]
    theirs = stats.ttest_ind(other, best, equal_var=False).confidence_interval(1 - LEVEL / comparisons)
    ours = difference_interval(
        without_document_noise(other), without_document_noise(best), LEVEL, comparisons=comparisons, candidates=2
    )
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs))


def test_choosing_among_many_candidates_widens_the_difference_to_tukeys():
    groups = [0.7 + 0.01 * shift + np.array([-0.02, -0.01, 0, 0.01, 0.02]) for shift in range(6)]
    theirs = stats.tukey_hsd(*groups, equal_var=False).confidence_interval(1 - LEVEL)
    other, best = without_document_noise(groups[0]), without_document_noise(groups[5])
    ours = difference_interval(other, best, LEVEL, comparisons=1, candidates=6)
    assert (ours.low, ours.high) == pytest.approx((theirs.low[0, 5], theirs.high[0, 5]))


def test_with_no_document_noise_a_mean_has_students_interval():
    seeds = [0.70, 0.74, 0.69]
    ours = mean_interval(without_document_noise(seeds), LEVEL)
    assert (ours.low, ours.high) == pytest.approx(tuple(stats.ttest_1samp(seeds, 0).confidence_interval()))


@pytest.mark.parametrize(("documents", "verdict"), [(20, Verdict.INCONCLUSIVE), (400, Verdict.AS_GOOD)])
def test_agreeing_on_a_few_documents_proves_nothing(documents, verdict):
    truth = one_hot(np.arange(documents) % 2, 2)
    best, other = bootstrap(truth, [[truth] * 3] * 2, count_absent=False, resamples=50)
    assert verdict_of(difference_interval(other, best, LEVEL, comparisons=1, candidates=2), 0.02) == verdict


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (-0.01, 0.01, Verdict.AS_GOOD),
        (-0.015, -0.005, Verdict.AS_GOOD),
        (0.01, 0.05, Verdict.AS_GOOD),
        (-0.05, -0.001, Verdict.WORSE),
        (-0.05, 0.001, Verdict.INCONCLUSIVE),
    ],
)
def test_verdicts(low, high, verdict):
    assert verdict_of(Interval((low + high) / 2, low, high), margin=0.02) == verdict


def simulate(studies, *, seeds, noise, gap=0.0, documents=1000, classes=4):
    """The differences from the best in each of many studies, as [studies][methods - 1].

    `noise` is each method's standard deviation over seeds. The first method is better than the rest by `gap`.
    A method without noise answers alike on every seed. Validation sees the seeds' luck, as in real training.
    """
    random = np.random.default_rng(0)
    methods = len(noise)
    for _ in range(studies):
        labels = random.integers(classes, size=documents)
        wrong = (labels + random.integers(1, classes, documents)) % classes
        skill = 0.75 + np.array(noise)[:, None] * random.normal(size=(methods, seeds))
        skill[0] += gap
        # How hard a document is depends on the document, on the method and on the seed.
        by_seed = np.where(np.array(noise)[:, None, None] > 0, random.normal(size=(methods, seeds, documents)), 0)
        by_seed += (np.array(noise)[:, None, None] == 0) * random.normal(size=(methods, 1, documents))
        hardness = 0.9 * random.normal(size=documents) + 0.095**0.5 * (
            random.normal(size=(methods, 1, documents)) + by_seed
        )
        predicted = np.where(stats.norm.cdf(hardness) < skill[..., None], labels, wrong)
        scores = bootstrap(one_hot(labels, classes), one_hot(predicted, classes), count_absent=False, resamples=200)
        best = scores.pop(np.argmax(skill.mean(axis=1) + 0.01 * random.normal(size=methods)))
        yield [difference_interval(each, best, LEVEL, comparisons=methods - 1, candidates=methods) for each in scores]


def false_alarms(studies):
    return np.mean([any(each.high < 0 or each.low > 0 for each in study) for study in studies])


def share_judged(studies, verdict):
    return np.mean([verdict_of(each, 0.02) == verdict for study in studies for each in study])


def test_equal_methods_are_rarely_called_different():
    assert false_alarms(simulate(150, seeds=3, noise=[0.03] * 3, documents=300)) <= LEVEL


def test_a_real_gap_is_found():
    assert share_judged(simulate(40, seeds=3, noise=[0.01] * 2, gap=0.1, documents=500), Verdict.WORSE) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "noise"),
    [
        (1, [0, 0]),
        (2, [0.03, 0.03]),
        (2, [0.03, 0]),
        (3, [0.01, 0.01]),
        (3, [0.03, 0.03]),
        (3, [0.03, 0]),
        (3, [0.01] * 9),
        (3, [0.03] * 8 + [0]),
        (5, [0.03] * 9),
    ],
)
def test_false_alarms_stay_within_the_level(seeds, noise):
    studies = 1000
    rate = false_alarms(simulate(studies, seeds=seeds, noise=noise))
    print(f"\n{len(noise)} methods, {seeds} seeds, noise {sorted(set(noise))}: {rate:.1%} false alarms")
    assert stats.binomtest(round(rate * studies), studies, LEVEL, alternative="greater").pvalue > 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("methods", "seeds", "gap", "least"),
    [(2, 3, 0.05, 0.7), (2, 5, 0.05, 0.9), (9, 3, 0.05, 0.1), (9, 3, 0.1, 0.6), (9, 5, 0.05, 0.6)],
)
def test_gaps_are_found(methods, seeds, gap, least):
    found = share_judged(simulate(200, seeds=seeds, noise=[0.01] * methods, gap=gap), Verdict.WORSE)
    print(f"\n{methods} methods, {seeds} seeds, gap {gap}: {found:.0%} found")
    assert found >= least


@pytest.mark.slow
def test_a_method_beyond_the_margin_is_rarely_called_as_good():
    rate = share_judged(simulate(1000, seeds=3, noise=[0.005] * 2, gap=0.04), Verdict.AS_GOOD)
    print(f"\ngap 0.04: {rate:.1%} called as good")
    assert rate <= LEVEL
