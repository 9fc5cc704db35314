"""The robust model by importance sampling from its prior, with dense matrices."""

import numpy as np


def sizes(rng, draws, chance, median):
    return (rng.random(draws) < chance) * (median * np.exp(rng.normal(size=draws))) ** 2


class Reference:
    """`stated` is G M G' + Ve + Vm, and `scales` is each response's s. `kinds` and `groups` cover
    the experiments and then the targets; a target's group of None is one that it does not name."""

    def __init__(self, stated, d, scales, groups=None, kinds=None, draws=200_000):
        rng, self.r, count = np.random.default_rng(0), len(d), len(scales)
        kinds = np.array(kinds or [""] * count)
        self.extra = np.zeros((draws, count, count))

        def add(pattern, chance, median):
            size = sizes(rng, draws, chance, median)
            self.extra += size[:, None, None] * (pattern * np.outer(scales, scales))
            return size > 0

        self.present = {}
        for kind in np.unique(kinds):
            own = kinds == kind
            self.present["scatter", kind] = add(np.diag(own), 0.5, 1)
            if groups is None:
                continue
            series = 0.25 * np.outer(own, own) + np.diag(own & [g is None for g in groups])
            for group in sorted({g for g, mine in zip(groups, own) if mine and g is not None}):
                member = own & [g == group for g in groups]
                series += np.outer(member, member)
                self.present["scatter", kind, group] = add(np.diag(member), 0.1, 3)
                self.present["offset", kind, group] = add(np.outer(member, member), 0.1, 3)
            self.present["series", kind] = add(series, 0.5, 1)
        for i in range(self.r):
            self.present[i] = add(np.diag(np.arange(count) == i), 0.03, 5)
        total = stated + self.extra[:, :self.r, :self.r]
        self.inverse = np.linalg.inv(total)
        self.solved = self.inverse @ d
        log_weights = -(np.linalg.slogdet(total)[1] + self.solved @ d) / 2
        self.weights = np.exp(log_weights - log_weights.max())
        self.weights /= self.weights.sum()
        assert 1 / (self.weights @ self.weights) > 3000

    def probability(self, *term):
        return self.weights @ self.present[term if len(term) > 1 else term[0]]

    def moments(self, cross, prior, with_method_error=False):
        """The mean and the covariance of quantities with these covariances."""
        if with_method_error:
            cross = cross + self.extra[:, :self.r, self.r:]
            prior = prior + self.extra[:, self.r:, self.r:]
        shifts = (self.solved[:, None] @ cross)[:, 0]
        covariances = prior - np.swapaxes(cross, -1, -2) @ self.inverse @ cross
        mean = self.weights @ shifts
        covariances += (shifts - mean)[:, None] * (shifts - mean)[..., None]
        return mean, np.tensordot(self.weights, covariances, 1)
