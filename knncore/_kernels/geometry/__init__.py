"""Maps rows to points whose gaps bound the measure. The screen and the tree rest on it."""
