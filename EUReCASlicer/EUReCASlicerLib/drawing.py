"""Spreading the making and drawing of views over many turns of the event loop, so that none is long."""

import re
import time
from typing import Any

import slicer
from EUReCASlicerLib.scene import layouts
from EUReCASlicerLib.tasks import pause

TURN_SECONDS = 0.04
_ROOMY_WIDTH = 1700
_SOFTWARE_RENDERER = re.compile(
    "renderer string:.*(llvmpipe|softpipe|swiftshader|software|basic render)", re.I
)


class Drawing:
    """During a turn that takes longer than a frame, Slicer draws a view afresh after every change to it.

    So our views are held while the scene is changed, and are then let go a few at a time.
    """

    def __init__(self) -> None:
        self._held: list[Any] = []
        self._unopened: list[Any] = []

    @property
    def isBehind(self) -> bool:
        return bool(self._held or self._due())

    async def prepareViews(self) -> None:
        """Make them one at a time while the worker computes, or a layout would make all of its at once.

        Setting up OpenGL takes as long again, so each one's canvas is hidden until its own turn.
        """
        for view in layouts.ALL_VIEWS:
            await pause()
            if view.node(slicer.mrmlScene) is None:
                self._close(slicer.app.layoutManager().viewWidget(view.add(slicer.mrmlScene)))

    def hold(self) -> None:
        """Until `catchUp`."""
        for view in _shownViews():
            if view not in self._held:
                view.pauseRender()
                self._held.append(view)

    def stagger3D(self) -> None:
        """A layout that comes back would render all its volumes in one turn, held or not."""
        for view in _shownViews():
            if view.inherits("qMRMLThreeDView"):
                self._close(view)

    def _close(self, widget: Any) -> None:
        for canvas in slicer.util.findChildren(widget):
            if canvas.inherits("QOpenGLWidget") and canvas not in self._unopened:
                canvas.hide()
                self._unopened.append(canvas)

    def catchUp(self, began: float) -> None:
        """Draw until the turn that `began` then is used up."""
        while self._held and time.monotonic() - began < TURN_SECONDS:
            if view := self._held.pop(0):
                view.resumeRender()
        if (due := self._due()) and time.monotonic() - began < TURN_SECONDS:
            self._unopened.remove(due[0])
            due[0].show()

    def _due(self) -> list[Any]:
        return [canvas for canvas in self._unopened if canvas and canvas.parentWidget().visible]


def keepLabelsWhole() -> None:
    """In a narrow view, Slicer would keep the slice's offset, and squeeze the label or widen the window."""
    manager = slicer.app.layoutManager()

    def fit(*_: object) -> None:
        isRoomy = slicer.util.mainWindow().width >= _ROOMY_WIDTH
        for view in (layouts.PROJECTION, *layouts.COVERAGE, *layouts.COMPARED):
            if widget := manager.sliceWidget(view.tag):
                widget.sliceController().sliceOffsetSlider().spinBoxVisible = isRoomy

    manager.connect("layoutChanged(int)", fit)
    manager.mrmlViewFactory("vtkMRMLSliceNode").connect("viewCreated(QWidget*)", fit)
    fit()


def hasGpu() -> bool:
    """Asked once a 3D view is on show. Remote desktops and virtual machines often draw in software."""
    views = [
        view for view in _shownViews() if view.inherits("qMRMLThreeDView") and view.VTKWidget().isValid()
    ]
    return any(not _SOFTWARE_RENDERER.search(view.renderWindow().ReportCapabilities()) for view in views)


def _shownViews() -> list[Any]:
    """The slice and 3D views of our layout, if one is on show."""
    return list(filter(None, map(_widgetOf, layouts.viewsOf(layouts.current(slicer.mrmlScene)))))


def _widgetOf(view: layouts.View) -> Any:
    """None unless it is a slice or 3D view that exists."""
    manager, node = slicer.app.layoutManager(), view.node(slicer.mrmlScene)
    widget = manager and node and manager.viewWidget(node)
    if widget and widget.inherits("qMRMLSliceWidget"):
        return widget.sliceView()
    return widget.threeDView() if widget and widget.inherits("qMRMLThreeDWidget") else None
