"""Gives each town its nearest large city in the same country: python nearest_city.py cities.npz

The file has the arrays latitude, longitude, population and country. Needs Polars and the `join`
extra.
"""

import sys

import numpy as np
import polars as pl

import knncore

towns = pl.DataFrame(dict(np.load(sys.argv[1])))
cities = towns.filter(pl.col("population") >= 500_000)

kilometres = knncore.Metric("haversine", degrees=True, radius=6371)
served = knncore.join(
    towns, cities, ["latitude", "longitude"], metric=kilometres, by="country", suffix="_city"
)
print(served.sort("distance", descending=True, nulls_last=True).head(3))
print(f"Half of {len(served):,} towns are within {served['distance'].median():.0f} km of a city.")
print(f"{served['distance'].null_count():,} are in a country that has none so large.")
