"""From the solver's arrays to a U-Net and back."""

from torch import Tensor
from torch.nn import functional

from eureca.methods.refined.state import MIRRORED_FACTS, State
from eureca.network.correction.stages import Evidence, Stage
from eureca.network.devices import inference, to_array, to_tensor
from eureca.projector import Array

_SHIFTS = ((), (3,), (1, 2, 3, 4, 5, 6, 7))
"""In voxels, by the level's depth. Coarse levels are small enough for several opinions."""


def ask(stage: Stage, precision: str, state: State, thoroughly: bool = False) -> Array:
    """`thoroughly` takes the mean over shifted copies, as the answer depends on where the cells fall."""
    device = stage.net.head.weight.device
    arrays = state.estimate, state.plain, state.change, state.maps, state.facts
    evidence = Evidence(*(to_tensor(array, device)[None] for array in arrays))
    shifts = _SHIFTS[state.level.depth] if thoroughly else ()
    with inference(device, precision):
        answer = stage(evidence)
        for shift in shifts:
            answer += _shifted_answer(stage, evidence, shift)
        return to_array(answer[0].div_(1 + len(shifts)).contiguous(), state.level.backend)


def _shifted_answer(stage: Stage, evidence: Evidence, shift: int) -> Tensor:
    """With air added before each axis. An odd shift also swaps left and right."""
    length, mirrors = evidence.estimate.shape[1], [1] * (shift % 2)
    padding = (shift, 0, shift, 0, shift, (length + shift) % 2)
    estimate, plain, change = (functional.pad(volume, padding).flip(mirrors) for volume in evidence[:3])
    x, y, z = (-(-size // 2) for size in estimate.shape[1:])
    maps = functional.pad(evidence.maps.movedim(-1, 1), (shift // 2, 1) * 3, "replicate").movedim(1, -1)
    facts = evidence.facts * evidence.facts.new_tensor(MIRRORED_FACTS if mirrors else 1)
    answer: Tensor = stage(Evidence(estimate, plain, change, maps[:, :x, :y, :z].flip(mirrors), facts))
    return answer.flip(mirrors)[:, shift : shift + length, shift:, shift:]
