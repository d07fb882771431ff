"""Working the panel inside Slicer, through the events that a user would cause."""

import time

import qt

import slicer


class Driver:
    def __init__(self):
        self.until(lambda: "EUReCA" in getattr(slicer.modules, "sampleDataSources", ()), 30)  # it has started
        slicer.util.mainWindow().resize(1500, 950)
        slicer.util.selectModule("EUReCASlicer")
        self.panel = slicer.util.getModuleWidget("EUReCASlicer").panel
        self.logic, self.space, self.state = self.panel.logic, self.panel.space, self.panel.state
        self.comparison = self.panel.reconstruction.comparison

    def until(self, condition, seconds=240):
        """Run the event loop, so that the work is driven by the application's own timer."""
        deadline = time.monotonic() + seconds
        while True:
            slicer.app.processEvents()
            if condition():
                return
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.002)

    def settle(self):
        for _ in range(3):
            self.until(lambda: self.space.scheduler.isIdle)

    def press(self, widget, point=None):
        assert widget.visible and widget.enabled, "the user could not click that"
        point = qt.QPointF(point or qt.QPoint(min(widget.width // 2, 10), min(widget.height // 2, 10)))
        for kind in (qt.QEvent.MouseButtonPress, qt.QEvent.MouseButtonRelease):
            held = qt.Qt.LeftButton if kind == qt.QEvent.MouseButtonPress else qt.Qt.NoButton
            slicer.app.sendEvent(
                widget, qt.QMouseEvent(kind, point, qt.Qt.LeftButton, held, qt.Qt.NoModifier)
            )

    def click(self, widget, point=None):
        self.press(widget, point)
        self.settle()

    def tab(self, index):
        self.click(self.panel.tabs, self.panel.tabs.tabRect(index).center())

    def choose(self, choice, value):
        assert choice.widget.visible and choice.widget.enabled, "the user could not choose that"
        choice.show(value)
        choice.widget.activated(choice.widget.currentIndex)
        self.settle()

    def drop(self, widget, path):
        data, point = qt.QMimeData(), qt.QPoint(20, 20)
        data.setUrls([qt.QUrl.fromLocalFile(str(path))])
        rest = qt.Qt.CopyAction, data, qt.Qt.LeftButton, qt.Qt.NoModifier
        slicer.app.sendEvent(widget, qt.QDragEnterEvent(point, *rest))
        slicer.app.sendEvent(widget, qt.QDropEvent(qt.QPointF(point), *rest))
        self.settle()

    def whenAsked(self, answer):
        """Have `answer` deal with the modal dialog that the next click opens."""

        def look():
            if dialog := slicer.app.activeModalWidget():
                qt.QTimer.singleShot(
                    3000, lambda: dialog and dialog.visible and dialog.reject()
                )  # never hang
                answer(dialog)
            else:
                qt.QTimer.singleShot(20, look)

        qt.QTimer.singleShot(20, look)

    def typeInDialog(self, text):
        def answer(dialog):
            slicer.util.findChild(dialog, "fileNameEdit").text = str(text)
            dialog.accept()

        self.whenAsked(answer)

    def closeScene(self):
        slicer.mrmlScene.Clear(False)
        self.settle()
