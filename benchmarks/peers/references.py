"""Plain NumPy solutions of Eq. 6, for the tests and benchmarks to compare with. Nothing here imports jshadow."""

from fractions import Fraction

import numpy as np


def budgets(labels: np.ndarray, alpha: float, beta: float) -> tuple[int, int]:
    """How many negatives and positives may flip, in exact arithmetic."""
    positives = int(labels.sum())
    return int((1 - Fraction(str(beta))) * (len(labels) - positives)), int((1 - Fraction(str(alpha))) * positives)


def objective(matrix: np.ndarray, labels: np.ndarray) -> float:
    return float(np.square(np.asarray(matrix, float) @ np.asarray(labels, float)).sum())


def exhaustive_minimum(matrix: np.ndarray, labels: np.ndarray, alpha: float, beta: float) -> float:
    """Every labelling, as each choice for the negatives with each choice for the positives."""
    errors = []
    for value, budget in enumerate(budgets(labels, alpha, beta)):
        columns = np.asarray(matrix, float)[:, labels == value]
        codes = np.arange(2 ** columns.shape[1])
        flips = codes[np.bitwise_count(codes) <= budget, None] >> np.arange(columns.shape[1]) & 1
        errors.append((flips ^ value) @ columns.T)
    first, second = errors
    return float((np.square(first).sum(1)[:, None] + np.square(second).sum(1) + 2 * first @ second.T).min())


def best_flip_descent(
    matrix: np.ndarray, labels: np.ndarray, alpha: float, beta: float, frozen: np.ndarray | None = None
) -> np.ndarray:
    quadratic, frozen = matrix.T @ matrix, np.zeros(len(labels), bool) if frozen is None else frozen
    current, spare = labels.astype(int), np.array(budgets(labels[~frozen], alpha, beta))
    slope, curvature = quadratic @ current.astype(matrix.dtype), np.diag(quadratic).copy()
    while True:
        changes = 2 * (1 - 2 * current) * slope + curvature
        changes[frozen | (current == labels) & (spare[labels.astype(int)] == 0)] = np.inf
        best = changes.argmin()
        if not changes[best] < -1e-6:
            return current
        slope += (1 - 2 * current[best]) * quadratic[best]
        spare[int(labels[best])] += -1 if current[best] == labels[best] else 1
        current[best] ^= 1


def small_problem(seed: int, size: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    """A matrix, labels, α and β. Even seeds give leave-one-out matrices, odd ones Gaussian matrices."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(size, 3))
    labels = (points[:, 0] + random.normal(size=size) > 0).astype(np.int32)
    kernel = np.exp(-random.uniform(0.1, 2) * np.square(points[:, None] - points).sum(axis=2))
    matrix = random.normal(size=(size, size)) if seed % 2 else loo_matrix(np.linalg.inv(kernel + 0.3 * np.eye(size)))
    alpha, beta = random.choice([0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0], 2).tolist()
    return matrix.astype(np.float32), labels, alpha, beta


def loo_matrix(inverse: np.ndarray) -> np.ndarray:
    """A, from G = (K + λI)⁻¹."""
    sums = inverse.sum(axis=1)
    centred = inverse - np.outer(sums, sums / sums.sum())
    return centred / -np.diag(centred)[:, None]
