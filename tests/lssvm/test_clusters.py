import re

import jax
import numpy as np
import pytest
from sklearn.metrics import pairwise

from benchmarks.peers import references
from jshadow import devices, lssvm
from jshadow.lssvm import clusters, scheduling
from jshadow.lssvm.search import flip_budgets

pytestmark = pytest.mark.slow


def cluster(size, seed):
    """Two kinds of histogram, with two positives labelled as negatives."""
    random = np.random.default_rng(seed)
    truth = np.arange(size) % 2
    features = np.stack([random.dirichlet(np.roll([9, 9, 9, 1, 1, 1], 3 * kind)) for kind in truth])
    return features.astype(np.float32), np.where(np.arange(size) < 4, 0, truth), truth


def test_unequal_clusters_are_solved_as_if_each_were_alone():
    features, labels, truths = zip(*[cluster(size, size) for size in (40, 100, 64, 51)], strict=True)
    features[2][5, 0] = np.nan
    results = lssvm.recover_clusters(features, labels, 0.9, 0.9)
    assert [bool(result.ok) for result in results] == [True, True, False, True]
    np.testing.assert_array_equal(results[2].labels, labels[2])
    for index in (0, 1, 3):
        result = results[index]
        np.testing.assert_array_equal(result.labels, truths[index])
        kernel = pairwise.chi2_kernel(features[index].astype(float), gamma=float(result.gamma))
        matrix = references.loo_matrix(np.linalg.inv(kernel + result.reg * np.eye(len(kernel))))
        assert result.objective == pytest.approx(references.objective(matrix, result.labels), rel=1e-3)
    alone = lssvm.recover_cluster(features[0], labels[0], 0.9, 0.9)
    np.testing.assert_array_equal(alone.labels, results[0].labels)
    assert float(alone.gamma) == pytest.approx(results[0].gamma, rel=1e-5)


def test_batches_keep_to_the_budget_and_compile_once_a_bucket():
    sizes = [300, 400, 500, 500, 450, 60, 50]
    budget = 5 * scheduling.cluster_bytes(512)
    batches = scheduling.plan_batches(sizes, 4, 0, budget)
    assert sorted(index for batch in batches for index in batch.members) == list(range(7))
    assert {(batch.size, batch.length) for batch in batches} == {(64, 4), (512, 4)}
    with pytest.raises(ValueError, match=r"Cluster 0 \(3000 points\) needs"):
        lssvm.recover_clusters([np.ones((3000, 2))], [np.zeros(3000)], memory_budget=budget)


def test_new_datasets_bring_few_new_programs_to_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "is_cpu", lambda: False)
    random = np.random.default_rng(0)
    datasets = [(250 * random.integers(10, 61, count)).tolist() for count in range(1, 300, 7)]
    programs = {batch[:2] for sizes in datasets for batch in scheduling.plan_batches(sizes, 4, 346, 50 << 30)}
    assert {length for _, length in programs} == {1, 4, 16}
    assert len(programs) <= 18


def traced_batch(batch, size):
    flags = np.ones((batch, size), bool)
    padded = clusters.Cluster(np.zeros((batch, size, 346), np.float16), flags.view(np.uint8), None, flags, flags)
    shared = flip_budgets(0.99, 0.95, size), clusters.SCALES, clusters.REGS
    return scheduling.solve_batch.trace(padded, *shared, distance=lssvm.chi2_distances)


def test_the_memory_estimate_covers_a_sixty_photo_cluster():
    used = traced_batch(1, scheduling.bucket_size(15000)).lower().compile().memory_analysis().temp_size_in_bytes
    assert used <= scheduling.cluster_bytes(15000, bins=346) <= 5 << 30


def test_the_gpus_branches_give_what_the_cpus_give(monkeypatch):
    features, *_ = cluster(700, 0)
    matrix, small_labels, *_ = references.small_problem(0, 601)

    def results():
        kernel = lssvm.chi2_kernel(features)
        return lssvm.loo_matrix(kernel, 0.3), lssvm.recover_labels(matrix, small_labels, 0.9, 0.9, patience=150).labels

    on_a_cpu = results()
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *arguments, cpu, default: default(*arguments))
    with jax.default_matmul_precision("float32"):  # Another setting, so another trace.
        on_a_gpu = results()
        assert "triangular_solve" in str(jax.make_jaxpr(lssvm.loo_matrix)(matrix, 0.3))
        assert "('cpu',)" not in str(jax.make_jaxpr(results)())
        assert np.isnan(jax.jit(lssvm.loo_errors)(-np.eye(3), np.ones(3), 0.3)).all()
    np.testing.assert_allclose(on_a_gpu[0], on_a_cpu[0], atol=1e-4)
    np.testing.assert_array_equal(on_a_gpu[1], on_a_cpu[1])


def test_the_solver_lowers_for_cuda_with_full_precision_products():
    with jax.default_matmul_precision("bfloat16"):
        text = traced_batch(2, 1024).lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"dot_general.*", text)
    assert products
    assert all("[HIGHEST, HIGHEST]" in product for product in products)
