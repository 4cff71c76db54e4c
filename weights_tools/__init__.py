"""Inspect, cut and transfer Darknet weights."""
