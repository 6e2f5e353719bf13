"""Draws speed against recall, beside FAISS's indexes. Usage: python recall_chart.py PICTURE."""

import sys
from functools import partial

import faiss
import numpy as np

import knncore
from chart import draw_recall
from test_approximate import CASES, K, built, descriptions_for, recall_of
from timing import timed

THREADS, ROUNDS = 2, 3
TITLES = {"Fashion-MNIST": "Fashion-MNIST, 60,000 × 784", "MiniLM": "Word embeddings, 64,000 × 384"}


def measured(search, queries, exact):
    results, times = zip(*(timed(partial(search, queries, K)) for _ in range(ROUNDS)), strict=True)
    return recall_of(results[0][1], exact), len(queries) / min(times)


def curve_of(index, queries, exact):
    """The settings that no other beats in both recall and speed."""
    ladders = [[f"efSearch={e}" for e in (10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448)]]
    if not hasattr(index, "hnsw"):
        probes = 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192
        ladders = [[f"k_factor_rf={f},nprobe={n}" for n in probes] for f in (2, 3, 5, 10)]
    points = []
    for ladder in ladders:
        last = 0
        for setting in ladder:
            faiss.ParameterSpace().set_index_parameters(index, setting)
            points.append(measured(index.search, queries, exact))
            recall, speed = points[-1]
            if recall < last + 0.0005 or speed < 2000:
                break
            last = recall
    points.sort(reverse=True)
    fastest = np.maximum.accumulate([speed for _, speed in points])
    best = [point for point, most in zip(points, fastest, strict=True) if point[1] == most]
    return best[: 1 + sum(recall >= 0.9 for recall, _ in best)]


if __name__ == "__main__":
    faiss.omp_set_num_threads(THREADS)
    panels = {}
    for name, title in TITLES.items():
        load, metric, *_ = CASES[name]
        rows, queries = load()
        exact = knncore.search(rows, queries, K, metric=metric, algorithm="scan").ids
        query = partial(knncore.Index(rows, metric).query, threads=THREADS)
        panels[title] = {"knncore": [measured(query, queries, exact)]}
        for peer, description in descriptions_for(rows).items():
            panels[title][f"FAISS {peer}"] = curve_of(built(description, rows), queries, exact)
        print(title, panels[title], flush=True)
    draw_recall(panels, sys.argv[1])
