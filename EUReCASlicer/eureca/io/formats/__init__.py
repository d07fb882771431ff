"""One reader per format of projections. Each has `read(inputs, hints)`, which gives None for others."""
