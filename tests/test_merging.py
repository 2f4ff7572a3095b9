import copy

import pytest
import torch
from torch.testing import assert_close

from longdoc import merging


def models(*values):
    return [{"w": torch.tensor(value, dtype=torch.float32)} for value in values]


def holds(merged, expected):
    assert_close(merged["w"], torch.tensor(expected, dtype=torch.float32))


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_average():
    holds(merging.average(models([1, 2], [3, 4], [8, 0])), [4, 2])


def test_weighted_normalises_its_weights():
    holds(merging.weighted(models([0, 4], [8, 0]), [3, 1]), [2, 3])


def test_task_arithmetic():
    start, *tuned = models([1, 1], [3, 1], [2, -3])  # the task vectors sum to [3, -4]
    holds(merging.task_arithmetic(start, tuned, scale=0.5), [2.5, -1])


def test_ties_trims_elects_a_sign_and_averages_those_that_agree():
    vectors = [[4, -3, 1, 0.5], [2, 1, -6, 0.5], [-5, 0.5, -2, 1]]
    start, *tuned = models([1, 1, 1, 1], *([1 + entry for entry in vector] for vector in vectors))
    # Trimmed: [4, -3, 0, 0], [2, 0, -6, 0], [-5, 0, -2, 0]. Signs: +, -, -, none. Means: 3, -3, -4, 0.
    holds(merging.ties(start, tuned, keep=0.5, scale=2), [7, -5, -7, 1])


def test_ties_elects_by_mass_and_not_by_count():
    start, *tuned = models([0], [1], [1], [-5])
    holds(merging.ties(start, tuned, keep=1, scale=1), [-5])


def test_ties_trims_over_the_whole_model():
    start = {"w": torch.zeros(2), "b": torch.zeros(2)}
    merged = merging.ties(start, [{"w": torch.tensor([4.0, 3.0]), "b": torch.tensor([2.0, 1.0])}], keep=0.5, scale=1)
    assert {name: tensor.tolist() for name, tensor in merged.items()} == {"w": [4, 3], "b": [0, 0]}


def test_dare_drops_independently_and_scales_up_the_rest():
    start, *tuned = models([1] * 8000, [2] * 8000, [3] * 8000)
    merged = merging.dare(start, tuned, drop=0.75, scale=0.5, generator=seeded())
    values, counts = merged["w"].unique(return_counts=True)
    assert values.tolist() == [1, 3, 5, 7]  # 1 + 0.5 * (0 or 1 / 0.25, plus 0 or 2 / 0.25)
    assert (counts / 8000).tolist() == pytest.approx([9 / 16, 3 / 16, 3 / 16, 1 / 16], abs=0.02)
    assert_close(merged, merging.dare(start, tuned, 0.75, 0.5, seeded()))
    assert not torch.equal(merged["w"], merging.dare(start, tuned, 0.75, 0.5, seeded(1))["w"])


def test_fisher_raises_small_values_to_the_floor():
    holds(merging.fisher(models([0, 0, 0], [8, 8, 8]), models([3, 0, 0], [1, 0, 1.5]), floor=0.5), [2, 4, 6])


def test_fisher_averages_what_has_no_information():
    holds(merging.fisher(models([0], [8]), models([0], [0]), floor=0), [4])
    holds(merging.fisher(models([0], [8]), [{}, {}], floor=1e-6), [4])


@pytest.mark.parametrize(
    ("off_diagonal", "expected"),
    [
        (1.0, [13 / 8, 9 / 8]),  # [[3, 1], [1, 3]] w = [2, 1] + [4, 4]
        (0.5, [1.8, 1.2]),  # [[3, 0.5], [0.5, 3]] w = [2, 0.5] + [4, 4]
        (0.0, [2, 4 / 3]),
    ],
)
def test_regmean(off_diagonal, expected):
    layers = [
        {**model, "b": torch.tensor([bias])} for model, bias in zip(models([[1, 0]], [[4, 4]]), (1.0, 3.0), strict=True)
    ]
    merged = merging.regmean(layers, models([[2, 1], [1, 2]], [[1, 0], [0, 1]]), off_diagonal)
    holds(merged, [expected])
    assert merged["b"].item() == 2


def test_regmean_keeps_the_mean_where_no_input_varies():
    grams = models([[3, 0], [0, 0]], [[1, 0], [0, 0]])
    holds(merging.regmean(models([[0, 2]], [[8, 4]]), grams, 1.0), [[2, 3]])


@pytest.mark.parametrize("seed", range(3))
def test_regmean_fits_each_models_outputs_from_fewer_examples_than_inputs(seed):
    generator = seeded(seed)
    layers = [{"w": torch.randn(5, 64, generator=generator)} for _ in range(3)]
    inputs = [torch.randn(4, 64, generator=generator) for _ in layers]
    merged = merging.regmean(layers, [{"w": x.T @ x} for x in inputs], 1.0)["w"]
    assert merged.abs().max() < 10
    for layer, x in zip(layers, inputs, strict=True):
        assert_close(x @ merged.T, x @ layer["w"].T, atol=0.01, rtol=0)


def test_greedy_soup_goes_from_best_to_worst_and_keeps_only_improvements():
    # Order: 1, -2, 3, 20. Means tried: -0.5 (kept), 2/3 and 19/3 (both worse).
    holds(merging.greedy_soup(models([20], [-2], [3], [1]), lambda model: -abs(model["w"].item())), [-0.5])


def test_choose_weights_moves_towards_the_better_model_within_its_budget():
    tried = []

    def score(model):
        tried.append(model["w"].item())
        return -abs(tried[-1] - 1)

    assert merging.choose_weights(models([0], [10]), score) == pytest.approx([0.9, 0.1])
    assert tried == pytest.approx([5, 2.5, 7.5, 5, 1])


def test_choose_weights_stays_equal_when_nothing_is_better():
    assert merging.choose_weights(models([0], [1], [2], [3]), lambda model: 0.5) == [0.25] * 4


RULES = {
    "average": lambda start, tuned: merging.average(tuned),
    "weighted": lambda start, tuned: merging.weighted(tuned, [1, 2, 3]),
    "task_arithmetic": lambda start, tuned: merging.task_arithmetic(start, tuned, 1 / 3),
    "ties": lambda start, tuned: merging.ties(start, tuned, 1, 1),
    "dare": lambda start, tuned: merging.dare(start, tuned, 0, 1 / 3, seeded()),
    "fisher": lambda start, tuned: merging.fisher(tuned, [{"w": start["w"].abs()}] * 3, 1e-6),
    "regmean": lambda start, tuned: merging.regmean(tuned, [{"w": torch.ones(4, 4)}] * 3, 1),
    "greedy_soup": lambda start, tuned: merging.greedy_soup(tuned, lambda model: 0),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rule", RULES)
def test_copies_of_one_model_merge_into_it_and_the_inputs_stay_untouched(rule, dtype):
    generator = seeded()
    start, model = (
        {
            "w": torch.randn(3, 4, generator=generator).to(dtype),
            "temperature": torch.randn((), generator=generator),
            "positions": torch.arange(4),
        }
        for _ in range(2)
    )
    before = copy.deepcopy([start, model])
    merged = RULES[rule](start, [model] * 3)
    assert_close(merged, model)
    for tensor in merged.values():
        tensor.zero_()
    assert_close([start, model], before, atol=0, rtol=0)


@pytest.mark.parametrize(
    "merge",
    [
        lambda start, tuned: merging.average([]),
        lambda start, tuned: merging.average([start, {}]),
        lambda start, tuned: merging.weighted(tuned, [0, 0]),
        lambda start, tuned: merging.ties(start, tuned, 20, 1),
        lambda start, tuned: merging.dare(start, tuned, 1, 1, seeded()),
        lambda start, tuned: merging.fisher(tuned, tuned, -1),
        lambda start, tuned: merging.regmean(tuned, tuned, 2),
    ],
)
def test_impossible_settings_are_refused(merge):
    start, *tuned = models([0], [1], [2])
    with pytest.raises(ValueError, match=r"must|needs"):
        merge(start, tuned)
