"""The screen: proven lower bounds from 8-bit codes, so that few rows need to be measured."""
