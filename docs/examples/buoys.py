"""Predicts the El Niño index from each month's readings of the Pacific's TAO buoys.

Usage: python buoys.py FOLDER [PICTURE], where FOLDER has tao_elnino.npz and oni.csv. The readings
are from NOAA's Pacific Marine Environmental Laboratory, the index from its Climate Prediction
Center. Nothing that predicts a year has seen that year: not the usual temperatures, nor the space.
"""

import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import knncore
from knncore.ensembles import Regular, Space, unusual

if len(sys.argv) < 2:
    sys.exit(__doc__)
folder, picture = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "buoys.png"


def month_of(year, month):
    return ((year.astype(int) - 1970) * 12 + month.astype(int) - 1).astype("datetime64[M]")


def axis(bins, low, high, spread=0):
    return Regular(bins, low, high, spread=spread, outside="clip")


archive = dict(np.load(folder / "tao_elnino.npz"))
is_used = (archive["year"] >= 1986) & ~np.isnan(archive["sea_temp"])
readings = {name: column[is_used] for name, column in archive.items()}
readings["longitude"] %= 360  # The array straddles the date line.
readings["when"] = month_of(readings["year"], readings["month"])
months = np.unique(readings["when"])
years = months.astype("datetime64[Y]").astype(int) + 1970
year, month, oni = np.loadtxt(folder / "oni.csv", delimiter=",", skiprows=1, unpack=True)
oni = oni[np.searchsorted(month_of(year, month), months)]

place = {"longitude": axis(9, 135, 270), "latitude": axis(3, -9, 9)}
seasons = Space(place | {"month": axis(12, 1, 13)})
season = np.ravel_multi_index(seasons.locate(readings).T, seasons.shape)
spaces = [
    Space(
        {"longitude": axis(n_zones, 135, 270, 0.5), "departure": axis(n_bins, -4, 4, spread)},
        missing="drop",
    )
    for n_zones, (n_bins, spread) in product([1, 3, 5, 9], [(8, 0), (8, 0.5), (16, 0.8)])
]


def departures(known):
    """Return each temperature less the known readings' mean for its place and month."""
    counts = np.bincount(season[known], minlength=seasons.n_cells)
    sums = np.bincount(season[known], readings["sea_temp"][known], seasons.n_cells)
    return readings["sea_temp"] - (sums / np.where(counts, counts, np.nan))[season]


def predictions(vectors, known):
    """Return the mean index of each month's 5 nearest known months in other years."""
    others = [np.flatnonzero(known & (years != own)) for own in years]
    return oni[knncore.Index(vectors).query(vectors, 5, allow=others).ids].mean(axis=1)


predicted = np.empty(len(months))
for scored in np.unique(years):
    known = years != scored
    table = readings | {"departure": departures(readings["year"] != scored)}
    guesses = [predictions(space.embed(space.encode(table, "when")), known) for space in spaces]
    best = max(guesses, key=lambda guess: np.corrcoef(guess[known], oni[known])[0, 1])
    predicted[~known] = best[~known]
correlation = np.corrcoef(predicted, oni)[0, 1]
print(f"Correlation with the index: {correlation:.3f}")

table = readings | {"departure": departures(slice(None))}
found = unusual(spaces[4].encode(table, "when"))
odd = found.p_values < 0.05
print(f"{odd.sum()} of {len(months)} months are unusual:", *months[odd])

figure, curves = plt.subplots(figsize=(9, 3.6), layout="constrained")
curves.plot(months, oni, color="black", label="measured")
curves.plot(months, predicted, linewidth=1, label=f"predicted, r = {correlation:.2f}")
curves.plot(months[odd], oni[odd], "o", color="crimson", label="unusual, p < 0.05")
curves.set(ylabel="Oceanic Niño Index (°C)", title="Each year, predicted from the others")
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig(picture, dpi=90)
