"""The paper's algorithm, to the letter: Powell's method around an N x N Laplace fit. It shares no code."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import ndtr


def _likelihood(f, y, b):
    """Return log P, its slope in f, and W (Chu & Ghahramani's equations 7 and 8)."""
    edges = np.r_[-1e6, b, 1e6]
    upper, lower = edges[y + 1] - f, edges[y] - f
    p = np.maximum(np.where(lower > 0, ndtr(-lower) - ndtr(-upper), ndtr(upper) - ndtr(lower)), 1e-300)
    at_upper, at_lower = np.exp(-0.5 * np.array([upper, lower]) ** 2) / np.sqrt(2 * np.pi)
    slope = (at_lower - at_upper) / p
    return np.log(p), slope, np.maximum(slope**2 + (upper * at_upper - lower * at_lower) / p, 0)


def laplace(K, y, b):
    """Return the log evidence, inv(K) f, sqrt(W) and chol(I + sqrt(W) K sqrt(W)) at the mode f."""
    a = np.zeros(len(y))
    for _ in range(200):
        f = K @ a
        log_p, slope, W = _likelihood(f, y, b)
        root = np.sqrt(W)
        L = cholesky(np.eye(len(y)) + root[:, None] * K * root, lower=True)
        target = W * f + slope
        step = target - root * cho_solve((L, True), root * (K @ target)) - a
        objective = log_p.sum() - a @ f / 2
        if np.abs(K @ step).max() < 1e-9:
            break
        while _likelihood(g := K @ (a + step), y, b)[0].sum() - (a + step) @ g / 2 < objective - 1e-9:
            step /= 2
        a += step
    return objective - np.log(L.diagonal()).sum(), a, root, L


class LiteralGP:
    """`blocks` numbers each feature's block; the bias belongs to block 0."""

    def __init__(self, blocks=None, tolerance=1e-14):
        self.blocks, self.tolerance = blocks, tolerance

    def fit(self, X, y):
        self.mean, self.sd, self.counts = X.mean(axis=0), X.std(axis=0), np.bincount(y)
        self.block = np.r_[np.zeros(X.shape[1], int) if self.blocks is None else self.blocks, 0]
        self.X, k = self._inputs(X), y.max()

        def unpack(theta):
            theta = np.clip(theta, -30, 8)
            return np.cumsum(np.r_[theta[0], np.exp(theta[1:k])]), np.exp(theta[k:])[self.block]

        def cost(theta):
            b, v = unpack(theta)
            return -laplace(self.X * v @ self.X.T, y, b)[0]

        start = np.r_[-0.5, np.zeros(k - 1), np.full(self.block.max() + 1, -3.0)]
        options = {"ftol": self.tolerance, "xtol": np.sqrt(self.tolerance), "direc": 0.1 * np.eye(len(start))}
        self.b, self.v = unpack(minimize(cost, start, method="Powell", options=options).x)
        self.log_evidence, self.a, self.root, self.L = laplace(self.X * self.v @ self.X.T, y, self.b)
        return self

    def latent(self, X):
        new = self._inputs(X)
        k = self.X * self.v @ new.T
        explained = solve_triangular(self.L, self.root[:, None] * k, lower=True)
        return self.a @ k, new**2 @ self.v - (explained**2).sum(axis=0)

    def predict_proba(self, X):
        mean, variance = self.latent(X)
        cdf = ndtr((np.r_[-np.inf, self.b, np.inf] - mean[:, None]) / np.sqrt(1 + variance)[:, None])
        p = np.diff(cdf) / self.counts
        return p / p.sum(axis=1, keepdims=True)

    def _inputs(self, X):
        return np.c_[(X - self.mean) / self.sd, np.ones(len(X))]
