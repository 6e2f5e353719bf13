"""Tells which card accounts are in trouble, from made-up charges with gaps in them."""

import numpy as np

import knncore
from knncore import ensembles

rng = np.random.default_rng(0)


def made_up(n_accounts, first_account):
    """Return charges in no order, and each account's state. Troubled ones slide during the year."""
    troubled = rng.random(n_accounts) < 0.4
    owners = rng.integers(n_accounts, size=60 * n_accounts)
    days = rng.integers(365, size=len(owners))
    strain = troubled[owners] * days / 365
    wait = rng.gamma(4, 5 + 5 * strain)
    charges = {
        "account": owners + first_account,
        "amount": rng.lognormal(3.5 + 0.6 * strain, 0.9),
        "date": np.datetime64("2025-01-01") + days,
        "days until payment": np.where(rng.random(len(owners)) < 0.1, np.nan, wait),
    }
    return charges, np.where(troubled, "troubled", "sound")


months = np.arange("2025-01", "2026-02", dtype="datetime64[M]")
space = ensembles.Space(
    {
        "amount": ensembles.Edges([0, 20, 50, 100, 250, np.inf], spread=0.6),
        "date": ensembles.Edges(months, spread=0.9),
        "days until payment": ensembles.Regular(6, 0, 90, spread=0.6, outside="clip"),
    }
)

charges, states = made_up(400, first_account=0)
known = space.encode(charges, "account")
model = knncore.KNNClassifier(k=9, metric=space.metric()).fit(known.counts, states)

later_charges, later_states = made_up(200, first_account=400)
later = space.encode(later_charges, "account")
accuracy = model.score(later.counts, later_states)
print(f"{accuracy:.0%} of {len(later)} later accounts are classed rightly.")

twin = knncore.search(known.counts, later.counts[:1], 1, metric=space.metric()).ids[0, 0]
print(f"Account {later.groups[0]} is most like account {known.groups[twin]}, above all in:")
for cell in space.explain(later.counts[0], known.counts[twin], top=3):
    print(f"  {cell.description}")
