"""From the solver's arrays to a U-Net and back."""

from eureca.methods.refined.state import State
from eureca.network.correction.stages import Evidence, Stage
from eureca.network.devices import inference, to_array, to_tensor
from eureca.projector import Array


def ask(stage: Stage, precision: str, state: State) -> Array:
    device = stage.net.head.weight.device
    arrays = state.estimate, state.plain, state.change, state.maps, state.facts
    with inference(device, precision):
        answer = stage(Evidence(*(to_tensor(array, device)[None] for array in arrays)))[0]
        return to_array(answer.contiguous(), state.level.backend)
