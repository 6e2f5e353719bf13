"""Predicts the El Niño index from each month's readings of the Pacific's TAO buoys.

Usage: python buoys.py FOLDER [PICTURE], where FOLDER has tao_elnino.npz and oni.csv. The readings
are from NOAA's Pacific Marine Environmental Laboratory, the index from its Climate Prediction
Center.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import knncore
from knncore.ensembles import Regular, Space

if len(sys.argv) < 2:
    sys.exit(__doc__)
folder, picture = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "buoys.png"


def month_of(year, month):
    return ((year.astype(int) - 1970) * 12 + month.astype(int) - 1).astype("datetime64[M]")


archive = dict(np.load(folder / "tao_elnino.npz"))
readings = {name: column[archive["year"] >= 1986] for name, column in archive.items()}
readings["longitude"] %= 360  # The array straddles the date line.
readings["when"] = month_of(readings["year"], readings["month"])
months = np.unique(readings["when"])
year, month, oni = np.loadtxt(folder / "oni.csv", delimiter=",", skiprows=1, unpack=True)
oni = oni[np.searchsorted(month_of(year, month), months)]


def axis(bins, low, high):
    return Regular(bins, low, high, outside="clip")


sea = {"longitude": axis(9, 135, 270), "latitude": axis(3, -9, 9), "sea_temp": axis(14, 18, 32)}
weather = {
    "air_temp": axis(5, 20, 30),
    "zonal_wind": axis(4, -8, 4),
    "meridional_wind": axis(3, -6, 6),
    "humidity": axis(3, 70, 95),
}


def vectors_in(space, power=1.0):
    return space.embed(space.encode(readings, "when"), power=power)


def predictions(vectors):
    """Return the mean index of each month's 5 nearest months in other years."""
    years = months.astype("datetime64[Y]")
    others = [np.flatnonzero(years != own) for own in years]
    return oni[knncore.Index(vectors).query(vectors, 5, allow=others).ids].mean(axis=1)


vectors = vectors_in(Space(sea, missing="drop"))
# Whole years lack humidity, so dropping is no option here: gaps are spread along their axes.
with_weather = vectors_in(Space(sea | weather, missing="spread"), power=0.5)
predicted = {
    "sea temperature": predictions(vectors),
    "all five readings": predictions(with_weather),
}
correlations = {name: np.corrcoef(guess, oni)[0, 1] for name, guess in predicted.items()}
for name, correlation in correlations.items():
    print(f"Correlation with the index, from {name}: {correlation:.3f}")

asked = int(np.searchsorted(months, np.datetime64("1997-12")))
distances, alike = knncore.Index(vectors).query_self(8, of=asked)
print("Most like 1997-12:", *months[alike])

figure, (curves, bars) = plt.subplots(
    1, 2, figsize=(11, 3.8), width_ratios=[3, 1], layout="constrained"
)
curves.plot(months, oni, color="black", label="measured")
for name, guess in predicted.items():
    curves.plot(months, guess, linewidth=1, label=f"from {name}, r = {correlations[name]:.2f}")
curves.plot(months[alike], oni[alike], "o", color="crimson", label="most like December 1997")
curves.set(ylabel="Oceanic Niño Index (°C)", title="Each year, predicted from the others")
figure.legend(loc="outside lower center", ncols=4, frameon=False)
bars.barh(months[alike].astype(str)[::-1], 1 - distances[::-1] ** 2 / 2, color="crimson")
bars.set(xlabel="similarity", xlim=(0, 1), title="Most like December 1997")
figure.savefig(picture, dpi=90)
