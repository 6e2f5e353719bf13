"""The brute-force peers at their best settings. Each builds an index and returns its search."""

from importlib.util import find_spec

import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors

ESTIMATORS = {"scikit-learn": NearestNeighbors}
if find_spec("sklearnex"):  # It exists for x86 only.
    from sklearnex.neighbors import NearestNeighbors as IntelNeighbors

    ESTIMATORS["scikit-learn-intelex"] = IntelNeighbors


def faiss_search(rows, metric):
    if metric == "manhattan":
        index = faiss.IndexFlat(rows.shape[1], faiss.METRIC_L1)
    else:
        index = (faiss.IndexFlatL2 if metric == "euclidean" else faiss.IndexFlatIP)(rows.shape[1])
    index.add(rows)
    return lambda queries, k: index.search(queries, k)[1]


def estimator_search(estimator, rows, metric, threads):
    model = estimator(algorithm="brute", metric=metric, n_jobs=threads).fit(rows)
    return lambda queries, k: model.kneighbors(queries, k)[1]


def builders(rows, metric, threads):
    """For each peer that can serve this case, a function that builds its search."""
    if rows.dtype == np.uint8:
        rows = rows.astype(np.float32)
    if metric == "cosine":  # On unit rows, the peers' fastest kernels give the cosine order.
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    found = {"FAISS": lambda: faiss_search(rows, metric)} if rows.dtype == np.float32 else {}
    if metric != "inner_product":
        name = metric.replace("cosine", "euclidean")
        for peer, estimator in ESTIMATORS.items():
            found[peer] = lambda e=estimator: estimator_search(e, rows, name, threads)
    return found
