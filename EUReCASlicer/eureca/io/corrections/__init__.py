"""From detector counts to line integrals of water-like material. See docs/corrections.md."""
