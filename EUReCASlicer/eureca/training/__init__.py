"""Training and evaluating models on a folder of CTs. Training needs the `train` extra."""
