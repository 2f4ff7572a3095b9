"""Rules that try merges on held-out data. A higher score is better."""

from collections.abc import Callable, Sequence

from longdoc.merging.averages import Weights, average, weighted

_WEIGHT_STEP = 3.0  # large, because each model's weight moves once


def greedy_soup(models: Sequence[Weights], score: Callable[[Weights], float]) -> Weights:
    """Wortsman et al. (arXiv 2203.05482): from the best model down, keep each one that improves the average."""
    ranked = sorted(((score(model), model) for model in models), key=lambda scored: -scored[0])
    best, soup = ranked[0][0], [ranked[0][1]]
    for _, model in ranked[1:]:
        if (result := score(average([*soup, model]))) > best:
            best = result
            soup.append(model)
    return average(soup)


def choose_weights(models: Sequence[Weights], score: Callable[[Weights], float]) -> list[float]:
    """Weights for `weighted` that sum to 1 and score no lower than equal ones, in 2n + 1 calls of `score`.

    Each model's weight in turn is tried larger and smaller, and the best of the three stays.
    """
    weights = [1.0] * len(models)
    best = score(weighted(models, weights))
    for position in range(len(models)):
        for weight in (_WEIGHT_STEP, 1 / _WEIGHT_STEP):
            candidate = [*weights[:position], weight, *weights[position + 1 :]]
            if (result := score(weighted(models, candidate))) > best:
                best, weights = result, candidate
    return [weight / sum(weights) for weight in weights]
