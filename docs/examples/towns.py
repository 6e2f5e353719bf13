"""Finds the towns nearest to a place, on the WGS84 ellipsoid. Needs pyproj."""

import knncore

TOWNS = {
    "Apia": (-13.83, -171.76),
    "Auckland": (-36.85, 174.76),
    "Honolulu": (21.31, -157.86),
    "Nouméa": (-22.28, 166.46),
    "Nukuʻalofa": (-21.14, -175.20),
    "Papeete": (-17.54, -149.57),
    "Suva": (-18.14, 178.44),
}
names = list(TOWNS)
ship = (-19.0, -179.5)  # Just east of the date line.

towns = knncore.Index(list(TOWNS.values()), "geodesic")
for metres, town in zip(*towns.query(ship, k=3), strict=True):
    print(f"{names[town]}: {metres / 1000:,.0f} km")
print(f"{towns.count_radius(ship, 2_000_000)} towns lie within 2,000 km.")
