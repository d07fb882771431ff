"""The line profile and the sweep, as tables and charts in the scene."""

import json
import math
from collections.abc import Sequence

import vtk

from eureca.worker.server import Message
from EUReCASlicerLib.scene import layouts
from EUReCASlicerLib.scene.results import methodName
from EUReCASlicerLib.scene.state import Node, State, readJson, removeNode

CHARTS = {
    "ProfileChart": layouts.PROFILE,
    "QualityChart": layouts.QUALITY,
    "ShiftChart": layouts.SHIFT,
    "RotationChart": layouts.ROTATION,
}

_COLOURS = ((0.90, 0.50, 0.10), (0.15, 0.45, 0.80), (0.20, 0.60, 0.35), (0.60, 0.35, 0.70))
_SWEEP_CHARTS = {
    "QualityChart": ("psnr_db", "Image quality", "PSNR (dB)"),
    "ShiftChart": ("shift_mm", "Shift from the reference", "Shift (mm)"),
    "RotationChart": ("rotation_deg", "Rotation from the reference", "Rotation (degrees)"),
}
_SWEEP_COLUMNS = {
    "Views": ("views", 0),
    "PSNR (dB)": ("psnr_db", 2),
    "SSIM": ("ssim", 4),
    "Soft-tissue MAE (HU)": ("soft_tissue_mae_hu", 1),
    "Shift (mm)": ("shift_mm", 2),
    "Rotation (degrees)": ("rotation_deg", 2),
    "Time (s)": ("seconds", 1),
}
_ROWS = "EUReCA.Sweep"

Curve = tuple[Sequence[float], Sequence[float]]


def showProfile(state: State, curves: dict[str, Curve]) -> None:
    _chart(state, "ProfileChart", "Line profile", ("Distance (mm)", "HU"), curves, markers=False)


def showSweep(state: State, rows: list[Message]) -> None:
    methods = list(dict.fromkeys(row["method"] for row in rows))
    for role, (key, title, axis) in _SWEEP_CHARTS.items():
        curves: dict[str, Curve] = {}
        for method in methods:
            scored = [row for row in rows if row["method"] == method and row.get(key) is not None]
            curves[methodName(method)] = [row["views"] for row in scored], [row[key] for row in scored]
        _chart(state, role, title, ("Views", axis), curves, markers=True)
    columns: dict[str, Sequence[float] | Sequence[str]] = {
        "Reconstruction": [methodName(row["method"]) for row in rows]
    }
    for heading, (key, digits) in _SWEEP_COLUMNS.items():
        columns[heading] = ["" if row.get(key) is None else f"{row[key]:.{digits}f}" for row in rows]
    if any("hu_fit_gain" in row for row in rows):
        fit = "{hu_fit_gain:.3f} × HU {hu_fit_offset:+.0f}"
        columns["HU fitted to the reference"] = [
            fit.format_map(row) if "hu_fit_gain" in row else "" for row in rows
        ]
    if any("note" in row for row in rows):
        columns["Note"] = [row.get("note", "") for row in rows]
    table = state.own("SweepTable", "vtkMRMLTableNode", "EUReCA sweep", hidden=False)
    table.SetAttribute(_ROWS, json.dumps({"version": 1, "rows": rows}))
    _fill(table, columns)


def sweepRows(state: State) -> list[Message]:
    table = state.linked("SweepTable")
    return list(readJson(table.GetAttribute(_ROWS)).get("rows", ())) if table else []


def _chart(
    state: State, role: str, title: str, axes: tuple[str, str], curves: dict[str, Curve], markers: bool
) -> None:
    chart = state.own(role, "vtkMRMLPlotChartNode", f"EUReCA {title.lower()}")
    chart.SetTitle(title)
    chart.SetXAxisTitle(axes[0])
    chart.SetYAxisTitle(axes[1])
    for setSize in (chart.SetTitleFontSize, chart.SetAxisTitleFontSize, chart.SetLegendFontSize):
        setSize(13)
    chart.SetAxisLabelFontSize(11)
    drawn = [(name, curve, index) for index, (name, curve) in enumerate(curves.items()) if len(curve[0])]
    if drawn:
        xs, ys = ([value for _, curve, _ in drawn for value in curve[axis]] for axis in (0, 1))
        chart.SetXAxisRangeAuto(False)  # an automatic range is not kept up as the curves change
        chart.SetYAxisRangeAuto(False)
        chart.SetXAxisRange(0, max(xs) * (1.1 if markers else 1) or 1)
        reach = max(ys) - min(ys) or 1
        chart.SetYAxisRange(min(ys) - 0.06 * reach, max(ys) + 0.25 * reach)  # with room for the legend
    while (count := chart.GetNumberOfPlotSeriesNodes()) > len(drawn):
        series = chart.GetNthPlotSeriesNode(count - 1)
        chart.RemoveNthPlotSeriesNodeID(count - 1)
        if series and series.GetTableNode():
            removeNode(series.GetTableNode())
        if series:
            removeNode(series)
    for place, (name, curve, index) in enumerate(drawn):
        series = chart.GetNthPlotSeriesNode(place) or _addSeries(chart, axes, markers)
        series.SetName(name)
        series.SetColor(_COLOURS[index % len(_COLOURS)])
        series.GetTableNode().SetName(f"{title}, {name}")
        # A plot needs two points, so a lone one is given twice.
        repeats = math.ceil(2 / len(curve[0]))
        _fill(
            series.GetTableNode(),
            {axis: [*values] * repeats for axis, values in zip(axes, curve, strict=True)},
        )
        series.SetXColumnName(axes[0])
        series.SetYColumnName(axes[1])


def _addSeries(chart: Node, axes: tuple[str, str], markers: bool) -> Node:
    scene = chart.GetScene()
    table, series = (scene.AddNewNodeByClass(name) for name in ("vtkMRMLTableNode", "vtkMRMLPlotSeriesNode"))
    _fill(table, {axis: [0.0, 0.0] for axis in axes})
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleCircle if markers else series.MarkerStyleNone)
    series.SetXColumnName(axes[0])
    series.SetYColumnName(axes[1])
    series.SetAndObserveTableNodeID(table.GetID())
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series


def _fill(node: Node, columns: dict[str, Sequence[float] | Sequence[str]]) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        column = vtk.vtkDoubleArray() if values and not isinstance(values[0], str) else vtk.vtkStringArray()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
