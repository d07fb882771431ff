"""The few kinds of control that the pages are made of. Showing a value in one never calls its slot."""

import html
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ctk
import qt

import slicer

Widget = Any

_ICONS = {
    "info": "SP_MessageBoxInformation",
    "warning": "SP_MessageBoxWarning",
    "error": "SP_MessageBoxCritical",
}


def tip(widget: Widget, text: str) -> Widget:
    widget.toolTip = f"<p>{html.escape(text)}</p>" if text else ""
    return widget


def label(text: str = "", wrap: bool = True) -> Widget:
    """It shows text as it is, even if that looks like HTML."""
    widget = qt.QLabel(text)
    widget.textFormat = qt.Qt.PlainText
    widget.wordWrap = wrap
    widget.textInteractionFlags = qt.Qt.TextSelectableByMouse
    if wrap:  # a long word, such as a path, must not widen the panel
        widget.setMinimumWidth(1)
    return widget


def showText(widget: Widget, text: object) -> None:
    """A label that is there only while it has something to say."""
    widget.text = str(text or "")
    widget.visible = bool(text)


def showIcon(widget: Widget, level: str) -> None:
    widget.setPixmap(widget.style().standardIcon(getattr(qt.QStyle, _ICONS[level])).pixmap(20, 20))


def reveal(widget: Widget) -> None:
    """Scroll the module's panel to it. On a small screen the button that was pressed can be far below."""
    area = widget
    while area and not area.inherits("QScrollArea"):
        area = area.parent()
    if area and widget.visible:
        area.ensureWidgetVisible(widget)


def bold(widget: Widget) -> Widget:
    font = widget.font
    font.setBold(True)
    widget.font = font
    return widget


def button(text: str, help: str, onClick: Callable[[], object] | None = None) -> Widget:
    widget = tip(qt.QPushButton(text), help)
    if onClick:
        widget.connect("clicked()", onClick)
    return widget


def menuButton(text: str, help: str, actions: Mapping[str, Callable[[], object]]) -> Widget:
    widget = button(text, help)
    menu = qt.QMenu(widget)
    for name, action in actions.items():
        menu.addAction(name).connect("triggered()", action)
    widget.setMenu(menu)
    return widget


def checkBox(text: str, help: str, onClick: Callable[[bool], object] | None = None) -> Widget:
    widget = tip(qt.QCheckBox(text), help)
    if onClick:
        widget.connect("clicked(bool)", onClick)
    return widget


def row(*widgets: Widget, stretch: int | None = None) -> Widget:
    """Side by side. The one at `stretch` takes the spare width; by default they share it."""
    holder = qt.QWidget()
    layout = qt.QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for place, widget in enumerate(widgets):
        layout.addWidget(widget, int(stretch in (None, place)))
    return holder


class Form:
    """Labelled rows. Unlike nested QFormLayouts, it keeps up with rows that are hidden or grow."""

    def __init__(self, parent: Widget, margin: int = 0) -> None:
        self.grid = qt.QGridLayout(parent)
        self.grid.setContentsMargins(margin, margin, margin, margin)
        self.grid.setColumnStretch(1, 1)
        self._rows: list[tuple[Widget, ...]] = []

    def addRow(self, *cells: Widget | str) -> None:
        """One widget across the form, or a label and its field."""
        widgets = tuple(label(cell, wrap=False) if isinstance(cell, str) else cell for cell in cells)
        for column, widget in enumerate(widgets):
            self.grid.addWidget(widget, len(self._rows), column, 1, 3 - len(widgets))
        self._rows.append(widgets)

    def showRow(self, field: Widget, visible: bool) -> None:
        for widget in next(widgets for widgets in self._rows if widgets[-1] is field):
            widget.visible = visible

    def addFold(self, title: str, content: Widget) -> Widget:
        """A section that begins folded away."""
        fold = ctk.ctkCollapsibleButton()
        fold.text = title
        Form(fold, 4).addRow(content)
        fold.collapsed = True
        self.addRow(fold)
        return fold


def table(headings: Mapping[str, str]) -> Widget:
    """Read-only, with a tooltip for each heading. The first column takes the spare width."""
    widget = qt.QTableWidget(0, len(headings))
    widget.setHorizontalHeaderLabels(list(headings))
    widget.verticalHeader().hide()
    widget.verticalHeader().defaultSectionSize = qt.QFontMetrics(widget.font).height() + 8
    widget.editTriggers = qt.QAbstractItemView.NoEditTriggers
    widget.selectionMode = qt.QAbstractItemView.NoSelection
    widget.wordWrap = False
    header = widget.horizontalHeader()
    header.highlightSections = False
    header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
    for column, help in enumerate(headings.values()):
        widget.horizontalHeaderItem(column).setToolTip(f"<p>{html.escape(help)}</p>")
    return widget


def fillTable(widget: Widget, rows: Sequence[Sequence[str]], mostRows: int = 6) -> None:
    """It is as high as its rows, up to `mostRows`."""
    widget.rowCount = len(rows)
    for place, cells in enumerate(rows):
        for column, text in enumerate(cells):
            if (item := widget.item(place, column)) is None:
                item = qt.QTableWidgetItem()
                item.setTextAlignment(qt.Qt.AlignVCenter | (qt.Qt.AlignRight if column else qt.Qt.AlignLeft))
                widget.setItem(place, column, item)
            item.setText(text)
    body = min(len(rows), mostRows) * widget.verticalHeader().defaultSectionSize
    widget.setFixedHeight(widget.horizontalHeader().sizeHint.height() + body + 2 * widget.frameWidth)


def nodeChoice(
    className: str, help: str, noneText: str, onChange: Callable[[Any], object] | None = None
) -> Widget:
    widget = tip(slicer.qMRMLNodeComboBox(), help)
    widget.nodeTypes = [className]
    widget.showChildNodeTypes = widget.addEnabled = widget.removeEnabled = False
    widget.noneEnabled, widget.noneDisplay = True, noneText
    widget.setMRMLScene(slicer.mrmlScene)
    if onChange:
        widget.connect("nodeActivated(vtkMRMLNode*)", onChange)
    return widget


def showNode(choice: Widget, node: Any) -> None:
    """Without calling its slot, which a node combo box would take for the user's choice."""
    if choice.currentNode() is not node:
        choice.blockSignals(True)
        choice.setCurrentNode(node)
        choice.blockSignals(False)


class Choice:
    """A combo box of values and their texts."""

    def __init__(
        self, options: Mapping[Any, str], help: str, onChange: Callable[[Any], object] | None = None
    ) -> None:
        self.widget = tip(qt.QComboBox(), help)
        self.widget.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self.widget.minimumContentsLength = 6
        self._options: dict[Any, str] = {}
        self.setOptions(options)
        if onChange:
            self.widget.connect("activated(int)", lambda _: onChange(self.value))

    def setOptions(self, options: Mapping[Any, str]) -> bool:
        """Says whether they changed, in which case a value has to be shown again."""
        if options == self._options:
            return False
        self._options = dict(options)
        self.widget.clear()
        self.widget.addItems(list(options.values()))
        return True

    @property
    def value(self) -> Any:
        return list(self._options)[self.widget.currentIndex]

    def show(self, value: Any) -> None:
        self.widget.currentIndex = list(self._options).index(value) if value in self._options else -1


class Number:
    """A spin box. With `noneText`, its lowest value stands for None."""

    def __init__(
        self,
        limits: tuple[float, float],
        help: str,
        onChange: Callable[[Any], object] | None = None,
        unit: str = "",
        decimals: int = 0,
        step: float = 1,
        noneText: str = "",
    ) -> None:
        self.widget = tip(qt.QDoubleSpinBox(), help)
        self.widget.decimals, self.widget.singleStep, self.widget.suffix = decimals, step, unit
        self.widget.specialValueText, self.widget.keyboardTracking = noneText, False
        self.widget.setRange(*limits)
        self.widget.setMinimumWidth(60)
        if onChange:
            self.widget.connect("valueChanged(double)", lambda _: onChange(self.value))

    @property
    def value(self) -> Any:
        widget = self.widget
        if widget.specialValueText and widget.value == widget.minimum:
            return None
        return widget.value if widget.decimals else int(widget.value)

    def show(self, value: float | None, highest: float | None = None) -> None:
        widget = self.widget
        widget.blockSignals(True)
        if highest is not None and highest != widget.maximum:
            widget.maximum = highest
        wanted = widget.minimum if value is None else round(value, widget.decimals)
        if wanted != widget.value:  # so as not to undo what is being typed
            widget.value = wanted
        widget.blockSignals(False)


class Slider:
    def __init__(self, lowest: int, help: str, onChange: Callable[[int], object]) -> None:
        self.widget = tip(qt.QSlider(qt.Qt.Horizontal), help)
        self.widget.minimum = lowest
        self.widget.connect("valueChanged(int)", onChange)

    def show(self, value: int, highest: int) -> None:
        self.widget.blockSignals(True)
        self.widget.maximum, self.widget.value = highest, value
        self.widget.blockSignals(False)


class Facts:
    """Labelled lines of text."""

    def __init__(self) -> None:
        self.widget, self.text = qt.QWidget(), ""
        self._form = Form(self.widget)
        self._form.grid.setVerticalSpacing(2)
        self._rows: list[tuple[Widget, Widget]] = []

    def show(self, lines: Sequence[Sequence[str]]) -> None:
        while len(self._rows) < len(lines):
            self._rows.append((label(wrap=False), label()))
            self._rows[-1][0].alignment = qt.Qt.AlignTop
            self._form.addRow(*self._rows[-1])
        for (name, text), line in itertools.zip_longest(self._rows, lines):
            showText(name, line and f"{line[0]}:")
            showText(text, line and line[1])
        self.text = "\n".join(f"{name}: {text}" for name, text in lines)
