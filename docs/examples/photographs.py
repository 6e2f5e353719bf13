"""Finds photographs like a given one, and hands the same vectors to scikit-learn.

Usage: python photographs.py FILE [PICTURE], where FILE is an .npz with `images`, `labels` and
`class_names`, such as the 1,000 Corel photographs that Wang, Li and Wiederhold classed.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.tree import DecisionTreeClassifier

import knncore

if len(sys.argv) < 2:
    sys.exit(__doc__)
archive, picture = np.load(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "photographs.png"
images, labels, names = archive["images"], archive["labels"], archive["class_names"]

vectors = knncore.ensembles.embed_images(images, texture=True)
nearest = knncore.Index(vectors).query_self(7).ids
right = labels[nearest[:, 0]] == labels
print(f"Leave-one-out 1-NN: {right.mean():.1%} right")
print(f"  even-numbered images {right[::2].mean():.1%}, odd-numbered {right[1::2].mean():.1%}")

clusters = KMeans(len(names), n_init=3, random_state=0).fit_predict(vectors)
agreement = adjusted_rand_score(labels, clusters)
print(f"k-means: adjusted Rand index {agreement:.2f} with the classes")
tree = DecisionTreeClassifier(max_depth=5, max_features="sqrt")
booster = AdaBoostClassifier(tree, n_estimators=200, random_state=0).fit(vectors[::2], labels[::2])
boosted = booster.score(vectors[1::2], labels[1::2])
print(f"AdaBoost, trained on the even-numbered images: {boosted:.1%} of the others right")

queries = np.linspace(0, len(images), 5, endpoint=False, dtype=int) + len(images) // 10
figure, grid = plt.subplots(5, 8, figsize=(10, 7), layout="constrained")
for row, query in zip(grid, queries, strict=True):
    for panel, shown in zip(row, [query, *nearest[query]], strict=True):
        panel.imshow(images[shown])
        title = f"query: {names[labels[shown]]}" if shown == query else names[labels[shown]]
        colour = "black" if labels[shown] == labels[query] else "crimson"
        panel.set_title(title, color=colour, fontsize=9, parse_math=False)
        panel.set_axis_off()
figure.savefig(picture, dpi=90)
