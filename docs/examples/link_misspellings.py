"""Links misspellings to a word list: python link_misspellings.py FOLDER

The folder has words.txt.gz, with a word in each line, and misspellings.tsv.gz, with a misspelling
and its correction in each. Needs pandas and the `join` extra.
"""

import sys
from pathlib import Path

import pandas as pd

import knncore

folder = Path(sys.argv[1])
options = {"sep": "\t", "keep_default_na": False}  # "null" is a word.
words = pd.read_csv(folder / "words.txt.gz", names=["word"], **options)
typos = pd.read_csv(folder / "misspellings.tsv.gz", names=["typed", "meant"], **options)
typos = typos[typos["meant"].isin(words["word"])]

linked = knncore.join(
    typos, words, "typed", right_on="word", metric="damerau_levenshtein", max_distance=2
)
print(linked.sample(5, random_state=0))
right = (linked["word"] == linked["meant"]).mean()
print(f"Of {len(linked):,} misspellings, {right:.0%} are linked to the word that was meant,")
print(f"and {linked['word'].isna().mean():.0%} have no word within two edits.")
