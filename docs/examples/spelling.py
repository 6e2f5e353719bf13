"""Corrects spelling: python spelling.py [a file with a word in each line]"""

import gzip
import sys

import knncore

WORDS = "believe receive recipe relieve separate desperate weird wired wield naïve"

if len(sys.argv) > 1:
    with (gzip.open if sys.argv[1].endswith(".gz") else open)(
        sys.argv[1], "rt", encoding="utf-8"
    ) as file:
        words = file.read().split()
else:
    words = WORDS.split()

dictionary = knncore.Index(words, "damerau_levenshtein")
typed = ["recieve", "seperate", "wierd", "naive", "xqzzyk"]
found = dictionary.query(typed, k=3, max_distance=2)
for word, ids in zip(typed, found.ids, strict=True):
    print(f"{word}: {', '.join(dictionary.rows(ids[ids >= 0])) or 'no suggestion'}")
