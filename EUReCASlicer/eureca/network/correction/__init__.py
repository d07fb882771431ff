"""The correction model: small U-Nets that mend the solver's volume between its runs. See docs/model-card.md.

`folder` imports no torch.
"""
