"""Tensor operations that the stages are built from.

Channels are always the last axis: a volume is [x, y, z, channel] and views are [view, row, column, channel].
With autograd on, every operation is plain torch. With it off, they work in pieces and may reuse their input.
"""
