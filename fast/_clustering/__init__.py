"""Convex clustering by multilevel ascent on the dual."""
