"""Projections of a CT, and a built-in phantom to try them on."""
