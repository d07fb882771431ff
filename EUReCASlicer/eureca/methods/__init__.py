"""Reconstruction methods. Each module has one `run`, with the signature of `base.Method`."""

METHODS = {
    "fdk": "Filtered back-projection: the quickest, and the most streaked",
    "iterative": "Regularised and statistically weighted; keeps to the measurements",
    "refined": "A learned prior, made to agree with the measurements; the most accurate; needs PyTorch",
    "network": "One pass of the EUReCA paper's network; needs PyTorch and a model",
}
DEFAULT_METHOD = "refined"
MODEL_METHODS = ("refined", "network")
