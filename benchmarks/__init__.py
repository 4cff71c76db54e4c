"""Timings of dnpy beside its alternatives, as ratios within one run."""
