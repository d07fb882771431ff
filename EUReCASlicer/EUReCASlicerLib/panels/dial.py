"""The gantry as seen from the foot of the couch, with the available and the chosen views."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from EUReCASlicerLib.scene.rig import CHOSEN_COLOUR

_LABEL_MARGIN = 24
_CLICK_REACH = 4.0
"""Degrees by which a click may always miss a view."""


class GantryDial(qt.QWidget):
    """A click calls `onToggle` with the index of the nearest view."""

    def __init__(self, onToggle: Callable[[int], object], side: int) -> None:
        super().__init__()
        self._onToggle = onToggle
        self._angles: Sequence[float] = ()
        self._chosen: Sequence[int] = ()
        self._hovered: int | None = None
        self.setMinimumSize(side, side)
        self.mouseTracking = True

    def setViews(self, angles: Sequence[float], chosen: Sequence[int]) -> None:
        if (angles, chosen) != (self._angles, self._chosen):
            self._angles, self._chosen = angles, [view for view in chosen if view < len(angles)]
            self._hovered = self._hovered if (self._hovered or 0) < len(angles) else None
            self.update()

    def pointAt(self, angle: float, share: float = 1.0) -> Any:
        """Where a source at this IEC angle is drawn: 0° at the top, and 90° on the right."""
        radius, turn = share * self._radius(), math.radians(angle)
        return qt.QPointF(self.width / 2 + radius * math.sin(turn), self.height / 2 - radius * math.cos(turn))

    def paintEvent(self, event: Any) -> None:
        painter = qt.QPainter(self)
        try:
            painter.setRenderHint(qt.QPainter.Antialiasing)
            self._paint(painter)
        finally:
            painter.end()

    def mouseMoveEvent(self, event: Any) -> None:
        self._hover(self._viewAt(event.x(), event.y()))

    def leaveEvent(self, event: Any) -> None:
        self._hover(None)

    def mousePressEvent(self, event: Any) -> None:
        if event.button() == qt.Qt.LeftButton and (view := self._viewAt(event.x(), event.y())) is not None:
            self._onToggle(view)

    def _paint(self, painter: Any) -> None:
        ink, radius, centre = self.palette.color(qt.QPalette.WindowText), self._radius(), self.pointAt(0, 0)
        chosen = qt.QColor.fromRgbF(*CHOSEN_COLOUR)
        painter.setPen(qt.QPen(_faded(ink, 0.2)))
        painter.drawEllipse(centre, radius, radius)
        self._spokes(painter, self._angles, 0.95, 1.05, _faded(ink, 0.45))
        angles = [self._angles[view] for view in self._chosen]
        self._spokes(painter, angles, 0.36, 1.0, _faded(chosen, 0.7 if len(angles) < 60 else 0.35))
        painter.setPen(qt.QPen(qt.Qt.NoPen))
        painter.setBrush(qt.QBrush(chosen))
        dot = 4.0 if len(angles) < 60 else 2.5
        for angle in angles:
            painter.drawEllipse(self.pointAt(angle), dot, dot)

        painter.setBrush(qt.QBrush(_faded(ink, 0.14)))  # the patient, on the couch
        painter.drawEllipse(centre, 0.31 * radius, 0.21 * radius)
        painter.setBrush(qt.QBrush(_faded(ink, 0.4)))
        painter.drawRect(qt.QRectF(centre.x() - 0.24 * radius, centre.y() + 0.22 * radius, 0.48 * radius, 3))
        painter.setPen(qt.QPen(ink))
        for angle, reach in ((0, 15), (90, 22), (180, 15), (270, 25)):
            _write(painter, self.pointAt(angle, 1 + reach / radius), f"{angle}°")
        if self._hovered is None:
            _write(painter, centre, _("{chosen}/{count}").format(chosen=len(angles), count=len(self._angles)))
        else:
            _write(painter, centre, f"{self._angles[self._hovered]:.1f}°")
            painter.setBrush(qt.QBrush(qt.Qt.NoBrush))
            painter.drawEllipse(self.pointAt(self._angles[self._hovered]), 6.0, 6.0)

    def _spokes(self, painter: Any, angles: Sequence[float], inner: float, outer: float, colour: Any) -> None:
        painter.setPen(qt.QPen(colour))
        for angle in {round(angle) for angle in angles} if len(angles) > 360 else angles:
            painter.drawLine(self.pointAt(angle, inner), self.pointAt(angle, outer))

    def _radius(self) -> float:
        return float(min(self.width - _LABEL_MARGIN * 1.5, self.height)) / 2 - _LABEL_MARGIN

    def _hover(self, view: int | None) -> None:
        if view != self._hovered:
            self._hovered = view
            self.setCursor(qt.QCursor(qt.Qt.ArrowCursor if view is None else qt.Qt.PointingHandCursor))
            self.update()

    def _viewAt(self, x: float, y: float) -> int | None:
        """A chosen view is hit anywhere on its dot, which is wider than the gap between views."""
        right, up = x - self.width / 2, self.height / 2 - y
        if not self._angles or not 0.4 < math.hypot(right, up) / self._radius() < 1.2:
            return None
        angle = math.degrees(math.atan2(right, up))

        def miss(view: int) -> float:
            return abs((self._angles[view] - angle + 180) % 360 - 180)

        for views, reach in (
            (self._chosen, math.degrees(4 / self._radius())),
            (range(len(self._angles)), _CLICK_REACH),
        ):
            if views and miss(nearest := min(views, key=miss)) <= reach:
                return nearest
        return None


def _faded(colour: Any, alpha: float) -> Any:
    return qt.QColor(colour.red(), colour.green(), colour.blue(), round(255 * alpha))


def _write(painter: Any, centre: Any, text: str) -> None:
    painter.drawText(qt.QRectF(centre.x() - 50, centre.y() - 12, 100, 24), qt.Qt.AlignCenter, text)
