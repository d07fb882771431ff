"""itk-rtk as the independent peer. Its world is IEC: L = x, P = −z, S = y for a head-first supine patient."""

import itk
import numpy as np
from itk import RTK

itk.Object.SetGlobalWarningDisplay(False)  # the paper's 211° are 0.2° short of what Parker's filter wants
IMAGE = itk.Image[itk.F, 3]


def geometry_of(beam):
    geometry = RTK.ThreeDCircularProjectionGeometry.New()
    for n, turn in enumerate(np.radians(beam.turn)):
        x = np.cos(turn) * beam.shift_u[n] + np.sin(turn) * beam.shift_v[n]
        y = np.cos(turn) * beam.shift_v[n] - np.sin(turn) * beam.shift_u[n]
        geometry.AddProjection(*map(float, (beam.sad[n], beam.sdd[n], beam.angles[n], x, y, 0, beam.turn[n])))
    return geometry


def stack_of(projections, beam):
    image = itk.image_from_array(np.ascontiguousarray(projections[:, ::-1], np.float32))
    image.SetSpacing([*beam.pixel, 1.0])
    image.SetOrigin([-(beam.columns - 1) / 2 * beam.pixel[0], -(beam.rows - 1) / 2 * beam.pixel[1], 0.0])
    return image


def volume_of(values, grid):
    image = itk.image_from_array(np.ascontiguousarray(values.transpose(1, 0, 2)[::-1], np.float32))
    (dl, dp, ds), (left, posterior, superior) = grid.spacing, grid.origin
    image.SetSpacing([dl, ds, dp])
    image.SetOrigin([left, superior, -(posterior + (grid.size[1] - 1) * dp)])
    return image


def values_of(volume):
    return itk.array_from_image(volume)[::-1].transpose(1, 0, 2)


def projection_filter(attenuation, grid, beam):
    joseph = RTK.JosephForwardProjectionImageFilter[IMAGE, IMAGE].New()
    joseph.SetInput(0, stack_of(np.zeros(beam.shape), beam))
    joseph.SetInput(1, volume_of(attenuation, grid))
    joseph.SetGeometry(geometry_of(beam))
    return joseph


def project(attenuation, grid, beam):
    joseph = projection_filter(attenuation, grid, beam)
    joseph.Update()
    return itk.array_from_image(joseph.GetOutput())[:, ::-1]


def fdk(stack, geometry, grid, half_fan=False):
    """Attenuation on an LPS grid, with Parker's (or half-fan) weights and a Hann window."""
    kind = RTK.DisplacedDetectorImageFilter if half_fan else RTK.ParkerShortScanImageFilter
    weighted = kind[IMAGE].New()
    weighted.SetInput(stack)
    weighted.SetGeometry(geometry)
    weighted.InPlaceOff()
    feldkamp = RTK.FDKConeBeamReconstructionFilter[IMAGE].New()
    feldkamp.SetInput(0, volume_of(np.zeros(grid.shape, np.float32), grid))
    feldkamp.SetInput(1, weighted.GetOutput())
    feldkamp.SetGeometry(geometry)
    feldkamp.GetRampFilter().SetHannCutFrequency(1.0)
    feldkamp.Update()
    return values_of(feldkamp.GetOutput())


def sart_filter(projections, beam, grid, iterations):
    """One view at a time, with RTK's own relaxation, and no values below 0."""
    sart = RTK.SARTConeBeamReconstructionFilter[IMAGE, IMAGE].New()
    sart.SetInput(0, volume_of(np.zeros(grid.shape, np.float32), grid))
    sart.SetInput(1, stack_of(projections, beam))
    sart.SetGeometry(geometry_of(beam))
    sart.SetNumberOfIterations(iterations)
    sart.SetEnforcePositivity(True)
    return sart


def read_geometry(path):
    reader = RTK.ThreeDCircularProjectionGeometryXMLFileReader.New()
    reader.SetFilename(str(path))
    reader.GenerateOutputInformation()
    return reader.GetOutputObject()


def write_geometry(geometry, path):
    writer = RTK.ThreeDCircularProjectionGeometryXMLFileWriter.New()
    writer.SetFilename(str(path))
    writer.SetObject(geometry)
    writer.WriteFile()
