"""The paper's network: its model folders, its frame, and the function itself.

Only `ops`, `stages`, `model`, `weights`, `view_cache`, `devices`, `runner` and the networks in `correction`
import torch.
"""

import os

from eureca.errors import Refusal


def require_torch() -> None:
    """Call this before importing a module that needs torch.

    On Linux, torch's threads spin for milliseconds after each operation. That halves its speed when another
    program needs a core, so the spin is cut to microseconds unless the user has chosen otherwise.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    try:
        import torch  # noqa: F401
    except (ImportError, OSError) as problem:
        raise Refusal(
            f"A learned model needs PyTorch, which cannot be imported ({problem}). "
            "Install it with `pip install torch`, or use the method iterative."
        ) from None
