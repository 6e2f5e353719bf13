"""Finds the odd account among made-up card charges, says why it is odd, and draws it."""

import numpy as np

import knncore
from knncore import ensembles

rng = np.random.default_rng(0)
account = np.arange(2100).repeat(rng.choice([4, 30, 60, 200], 2100))
charges = {
    "account": account,
    "amount": rng.lognormal(3.5, 0.9, len(account)),
    "hour": rng.normal(14, 3.5, len(account)) % 24,
    "shop": rng.choice(["food", "fuel", "travel", "gifts"], len(account), p=[0.6, 0.25, 0.1, 0.05]),
}
stolen = np.flatnonzero(account == 1234)[:12]  # The fraud: costly gifts, bought at night.
charges["amount"][stolen], charges["hour"][stolen], charges["shop"][stolen] = 480, 3, "gifts"

space = ensembles.Space.infer(charges, ["amount", "hour", "shop"], bins=6)
accounts = space.encode(charges, by="account")
found = ensembles.unusual(accounts)
oddest = accounts.groups[found.scores.argmax()]
print(f"Account {oddest} is the oddest of {len(accounts):,}, with p = {found.p_values.min():.0e}.")
for cell in space.contrast(accounts.counts_of(oddest), accounts, top=3):
    print(" ", cell)
names = f"account {oddest}", "all accounts"
panels = knncore.plot.ensemble(space, accounts.counts_of(oddest), accounts, names=names)
panels[0].figure.savefig("card_charges.png", dpi=90)
