"""The paper's network: its model folders, its frame, and the function itself.

Only `ops`, `stages`, `model`, `weights`, `view_cache` and `runner` import torch.
"""

from eureca.errors import Refusal


def require_torch() -> None:
    """Call this before importing a module that needs torch."""
    try:
        import torch  # noqa: F401
    except (ImportError, OSError) as problem:
        raise Refusal(
            f"The network needs PyTorch, which cannot be imported ({problem}). "
            "Install it with `pip install torch`, or use the method iterative."
        ) from None
