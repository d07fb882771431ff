"""What the parts of the panel have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls

_LAST_FOLDER = "EUReCA/LastFolder"


class Page:
    """A form that `refresh` fills from the state."""

    def __init__(self, logic: Logic) -> None:
        self.logic, self.state, self.space = logic, logic.state, logic.workspace
        self.widget = qt.QWidget()
        self.form = controls.Form(self.widget)

    def refresh(self) -> None:
        raise NotImplementedError

    def slot(self, action: Callable[..., object]) -> Callable[..., None]:
        """A refusal becomes the notice, and not a traceback."""

        def guarded(*arguments: Any) -> None:
            try:
                action(*arguments)
            except Refusal as refusal:
                self.space.tell("error", str(refusal), refusal)

        return guarded

    def setter(self, apply: Callable[..., object], name: str) -> Callable[[Any], None]:
        """A slot that passes its value to the logic as the keyword `name`."""
        guarded = self.slot(lambda value: apply(**{name: value}))
        return lambda value: guarded(value)

    def addNext(self, text: str, step: str) -> controls.Widget:
        button = controls.button(
            text, _("Go to the next step."), self.slot(lambda: self.logic.setDisplay(step=step))
        )
        self.form.addRow(button)
        return button


def askFile(title: str, then: Callable[[str], object]) -> None:
    _chosen(qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, _folder()), then)


def askFolder(title: str, then: Callable[[str], object]) -> None:
    _chosen(qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title, _folder()), then)


def askSavePath(title: str, name: str, kinds: dict[str, str], then: Callable[[str], object]) -> None:
    """`kinds` describes each extension; without any, a folder is named.

    The dialog itself adds the extension, so that it asks before the file is replaced.
    """
    filters = {f"{text} (*{extension})": extension[1:] for extension, text in kinds.items()}
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, _folder())
    dialog.acceptMode = qt.QFileDialog.AcceptSave
    if filters:
        dialog.setNameFilters(list(filters))
        dialog.defaultSuffix = next(iter(filters.values()))
        dialog.connect("filterSelected(QString)", lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
    else:
        dialog.setLabelText(qt.QFileDialog.FileName, _("New folder:"))
    dialog.selectFile("".join(letter if letter.isalnum() else "_" for letter in name))
    path = dialog.selectedFiles()[0] if dialog.exec_() else ""
    dialog.deleteLater()
    _chosen(path, then)


def _folder() -> str:
    return str(qt.QSettings().value(_LAST_FOLDER, ""))


def _chosen(path: str, then: Callable[[str], object]) -> None:
    if path:
        qt.QSettings().setValue(_LAST_FOLDER, str(Path(path).parent))
        then(path)
