"""Methods and models compared on a cohort, as in the paper's experiments. Only a model needs torch."""
