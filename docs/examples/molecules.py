"""Finds similar molecules by their fingerprints: python molecules.py [fingerprints.npz]

The file's `x` has a row of np.packbits bytes for each molecule. Without one, families of made-up
fingerprints stand in.
"""

import sys

import numpy as np

import knncore

if len(sys.argv) > 1:
    prints = np.load(sys.argv[1])["x"]
else:
    rng = np.random.default_rng(0)
    scaffolds = (rng.random((500, 2048)) < 0.015).repeat(10, axis=0)
    prints = np.packbits(scaffolds | (rng.random(scaffolds.shape) < 0.002), axis=1)

library = knncore.Index(prints, knncore.Metric("tanimoto", packed=True))
distances, ids = library.query_self(3, of=0)
for distance, other in zip(distances, ids, strict=True):
    print(f"Molecule {other} has a Tanimoto similarity of {1 - distance:.2f} to molecule 0.")
pairs = library.query_pairs(min_similarity=0.85)
print(f"{len(pairs.ids):,} pairs have a similarity of 0.85 or more.")
