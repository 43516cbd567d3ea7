"""Kernel least-squares SVMs, their leave-one-out errors in closed form, and the search for wrong labels.

The array functions are pure, work under `jit`, `vmap` and `grad`, and compute in their inputs' dtype (float32 at
least). The scikit-learn estimators are in `jshadow.lssvm.estimators`.
"""

from jshadow.lssvm.clusters import ClusterRecovery, recover_cluster
from jshadow.lssvm.issues import LabelIssues, find_label_issues
from jshadow.lssvm.kernels import chi2_distances, chi2_kernel, linear_kernel, rbf_kernel, squared_distances
from jshadow.lssvm.linear import Moments, fit_moments, moments
from jshadow.lssvm.loo import group_errors, loo_errors, loo_matrix
from jshadow.lssvm.model import Model, fit, predict
from jshadow.lssvm.path import loo_path
from jshadow.lssvm.precision import PrecisionError
from jshadow.lssvm.scheduling import recover_clusters, stream_clusters
from jshadow.lssvm.search import Recovery, recover_labels
from jshadow.lssvm.selection import Selection, select_parameters

__all__ = [
    "ClusterRecovery",
    "LabelIssues",
    "Model",
    "Moments",
    "PrecisionError",
    "Recovery",
    "Selection",
    "chi2_distances",
    "chi2_kernel",
    "find_label_issues",
    "fit",
    "fit_moments",
    "group_errors",
    "linear_kernel",
    "loo_errors",
    "loo_matrix",
    "loo_path",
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
