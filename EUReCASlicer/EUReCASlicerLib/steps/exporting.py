"""Writing results and scans, and checking and calibrating the machine."""

from dataclasses import asdict, replace

from eureca.errors import Refusal
from EUReCASlicerLib.scene import results
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.steps import acquiring
from EUReCASlicerLib.tasks import Task
from EUReCASlicerLib.workspace import Workspace


async def saveVolume(space: Workspace, result: Node, path: str) -> None:
    volume, reference = await space.shared(result), await space.shared(results.referenceOf(result))
    await space.call("save", volume=volume, reference=reference, path=path)
    space.tell("info", f"Saved {path}")


async def saveDicom(space: Workspace, result: Node, path: str) -> None:
    volume, reference = await space.shared(result), await space.shared(results.referenceOf(result))
    await space.call("save_dicom", volume=volume, reference=reference, path=path)
    space.tell("info", f"Saved {path}")


async def saveScan(space: Workspace, path: str, chosenOnly: bool) -> None:
    selection = asdict(space.state.selection) if chosenOnly else None
    await space.call("save_scan", **await space.scanArguments(), selection=selection, path=path)
    space.tell("info", f"Saved {path}")


async def panelOffset(space: Workspace) -> float:
    return float(await space.call("panel_offset", scan=(await space.scanArguments())["scan"]))


async def calibrate(space: Workspace, machine: str, hu: float | None) -> str:
    state, arguments = space.state, await space.scanArguments()
    if hu is None and arguments["reference"] is None:
        raise Refusal("Give the phantom's HU, or choose a reference that has them.")
    reference = arguments["reference"] if hu is None else None
    found = await space.call(
        "calibrate", source=asdict(state.source), reference=reference, machine=machine, hu=hu or 0
    )
    await followMachines(space)  # now, as opening the scan again would cancel it
    calibrated = replace(
        state.source, calibration=machine.strip(), scatter=None, beam_hardening=None, mu_water=None
    )
    await acquiring.correct(space, calibrated, state.changes)
    space.tell("info", found)
    return str(found)


def followMachines(space: Workspace) -> Task[list[str]]:
    return space.preview("machines", lambda: space.call("calibrated_machines"))
