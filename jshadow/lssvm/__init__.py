"""Kernel least-squares SVMs, their leave-one-out errors, and label recovery built on those errors.

The functions are pure, work under `jit` and `vmap`, and compute in their inputs' dtype (float32 at least).
"""

from jshadow.lssvm.clusters import ClusterRecovery, recover_cluster
from jshadow.lssvm.kernels import chi2_distances, chi2_kernel, linear_kernel, rbf_kernel, squared_distances
from jshadow.lssvm.linear import fit_moments, moments
from jshadow.lssvm.loo import group_errors, loo_errors, loo_matrix
from jshadow.lssvm.model import Model, fit, predict
from jshadow.lssvm.scheduling import recover_clusters, stream_clusters
from jshadow.lssvm.search import Recovery, recover_labels
from jshadow.lssvm.selection import Selection, select_parameters

__all__ = [
    "ClusterRecovery",
    "Model",
    "Recovery",
    "Selection",
    "chi2_distances",
    "chi2_kernel",
    "fit",
    "fit_moments",
    "group_errors",
    "linear_kernel",
    "loo_errors",
    "loo_matrix",
    "moments",
    "predict",
    "rbf_kernel",
    "recover_cluster",
    "recover_clusters",
    "recover_labels",
    "select_parameters",
    "squared_distances",
    "stream_clusters",
]
