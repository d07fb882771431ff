"""Writes line integrals as each scanner would export them, from the formats' published layouts."""

import struct

import h5py
import numpy as np
import pydicom
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset

AIR = 50_000
NAME, IDENTIFIER = "Zzyzx^Test", "ID7654321"


def counts(integrals, air=AIR):
    return np.rint(air * np.exp(-integrals)).astype(np.int32)


def compressed(image):
    """Varian's table of codes, and its data."""
    flat, width = image.astype(np.int64).ravel(), image.shape[1]
    steps = flat[width + 1 :] - flat[width:-1] - flat[1:-width] + flat[: -width - 1]
    codes = (np.abs(steps) > 127).astype(np.uint8) + (np.abs(steps) > 32767)
    data = steps.astype("<i4").view(np.uint8).reshape(-1, 4)[np.arange(4) < (1 << codes)[:, None]]
    table = np.pad(codes, (0, -len(codes) % 4)).reshape(-1, 4) @ np.array([1, 4, 16, 64], np.uint8)
    return table.tobytes(), flat[: width + 1].astype("<i4").tobytes() + data.tobytes()


def block(content):
    return struct.pack("<i", len(content)) + content


def write_xim(path, image, properties, compress=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    depth = image.itemsize
    content = b"\0VMS.XI\0" + struct.pack(
        "<6i", 3, *image.shape[::-1], 8 * depth, depth, compress and image.size > 0
    )
    if compress and image.size:
        content += b"".join(map(block, compressed(image))) + struct.pack("<i", image.nbytes)
    else:
        content += block(image.tobytes())
    content += struct.pack("<2i", 0, len(properties))
    for name, value in properties.items():
        kind = [int, float, str].index(type(value))
        content += block(name.encode()) + struct.pack("<i", kind)
        content += block(value.encode()) if kind == 2 else struct.pack("<" + "id"[kind], value)
    path.write_bytes(content)


def xim_properties(beam, view, chamber=90_000, **changes):
    numbers = {
        "GantryRtn": (90 - beam.angles[view]) % 360,
        "KVSourceRtn": (180 - beam.angles[view]) % 360,
        "KVSourceVrt": beam.sad[view] / 10,
        "KVDetectorVrt": (beam.sad[view] - beam.sdd[view]) / 10,
        "KVDetectorLat": beam.shift_u[view] / 10,
        "KVDetectorLng": beam.shift_v[view] / 10,
        "PixelWidth": beam.pixel[0] / 10,
        "PixelHeight": beam.pixel[1] / 10,
        "KVKiloVolts": 125,
        "KVMilliAmperes": 10,
        "KVMilliSeconds": 10,
    }
    return (
        {name: float(value) for name, value in numbers.items()}
        | {"KVNormChamber": chamber, "ImageSourceId": "KVModule"}
        | changes
    )


def bowtie(beam):
    return AIR * np.exp(-1.2 * (beam.u()[0] / np.abs(beam.u()[0]).max()) ** 2) * np.ones((beam.rows, 1))


def truebeam(folder, integrals, beam, position=None, **properties):
    air = bowtie(beam)
    write_xim(
        folder / "Calibrations/AIR-Bowtie-125KV/Current/FilterBowtie.xim",
        counts(0, air),
        xim_properties(beam, 0),
    )
    for view, image in enumerate(integrals):
        output = 4 + 0.3 * np.sin(view)
        frame = xim_properties(beam, view, int(90_000 * output), **properties)
        write_xim(folder / f"Acquisitions/812/Proj_{view:05}.xim", counts(image, air * output), frame)
    (folder / "Scan.xml").write_text(
        '<?xml version="1.0" encoding="utf-16"?><Scan xmlns="http://baden.varian.com/cr.xsd" Version="2.7">'
        f"<PatientID>{IDENTIFIER}</PatientID><Acquisitions><SAD>{beam.sad[0]}</SAD><SID>{beam.sdd[0]}</SID>"
        "<Bowtie>Full</Bowtie></Acquisitions></Scan>",
        encoding="utf-16",
    )
    return {"position": position}


def write_hnd(path, image, beam, view, chamber=1000.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = bytearray(b"VARIAN_VA_INTERNAL_HND_1.0".ljust(1024, b"\0"))
    header[60:69] = IDENTIFIER.encode()
    struct.pack_into("<2I", header, 120, beam.columns, beam.rows)
    struct.pack_into("<4d", header, 248, *[99999999] * 4)
    struct.pack_into("<2d", header, 352, *beam.pixel)
    struct.pack_into("<d", header, 400, 125)
    struct.pack_into("<2d", header, 432, beam.angles[view], chamber)
    path.write_bytes(header + b"".join(compressed(image)))


def obi(folder, integrals, beam, position, air=AIR):
    for view, image in enumerate(integrals):
        output = 1 + 0.05 * np.sin(view)
        write_hnd(
            folder / f"Scan0/Proj_{view:05}.hnd", counts(image, air * output), beam, view, 1000 * output
        )
    half = abs(beam.shift_u[0]) > 50
    values = {
        "PatientID": IDENTIFIER,
        "PatientPosition": position,
        "CalibratedSAD": beam.sad[0],
        "CalibratedSID": beam.sdd[0],
        "CalibratedDetectorOffsetX": beam.shift_u[0] - 148 * half,
        "CalibratedDetectorOffsetY": -beam.shift_v[0],
        "DetectorPosLat": 148,
        "FanType": "HalfFan" if half else "FullFan",
    }
    (folder / "ProjectionInfo.xml").write_text(
        f'<DataSetSessionInfo xmlns="urn:x"><SessionInfo>{tags(values)}</SessionInfo></DataSetSessionInfo>'
    )
    return {}


def tags(values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def xvi(folder, integrals, beam, position):
    """The beam must be XVI's: 1000 and 1536 mm, and a square panel of 409.6 mm."""
    images = folder / f"patient_{IDENTIFIER}/IMAGES/img_1.3.46"
    (images / "Reconstruction").mkdir(parents=True)
    header = struct.pack("<2H6x6H10xH", 0x7000, 68, 32, 1, 1, beam.columns, beam.rows, 1, 4).ljust(100, b"\0")
    frames = ""
    for view, image in enumerate(integrals):
        (images / f"{view + 1:05}.1.3.46.his").write_bytes(
            header + (65536 - counts(image)).astype("<u2").tobytes()
        )
        gantry = (beam.angles[view] - 90 + 180) % 360 - 180
        values = {
            "Seq": view + 1,
            "GantryAngle": gantry,
            "UCentre": -beam.shift_u[view],
            "VCentre": beam.shift_v[view],
        }
        frames += f"<Frame>{tags(values)}<Exposed>True</Exposed><Inactive>False</Inactive></Frame>\n"
    patient = f"<Patient><LastName>{NAME}</LastName><ID>{IDENTIFIER}</ID></Patient>"
    (images / "_Frames.xml").write_text(
        f"<ProjectionSet>{patient}<Image><kV>120</kV></Image><Frames>{frames}</Frames></ProjectionSet>"
    )
    (images / "Reconstruction/1.3.46.INI.XVI").write_text(
        f"[RECONSTRUCTION]\r\nKVFilter=F1\r\nTubeMA=40\r\nTubeKVLength=20\r\n"
        f"FloodImageFilterNorm={AIR / 2}\r\n"
        "FloodImageFilterMA=20\r\nFloodImageFilterMS=20\r\nFloodImageOpenNorm=1\r\n"
    )
    return {"position": position}


def itools(folder, integrals, beam, position):
    """The beam must have no sideways shift."""
    (folder / "h5").mkdir(parents=True)
    for view, image in enumerate(integrals):
        with h5py.File(folder / f"h5/Proj_{view:05}.hdf", "w") as file:
            file["Projection"] = image
            file.create_group("ProjParams").attrs["GantryRtn"] = [beam.angles[view] + 90]
            file.create_group("AcqParams").attrs.update(
                SAD=np.bytes_(str(beam.sad[view])), SID=beam.sdd[view], ImagerResX=[beam.pixel[0]],
                ImagerResY=beam.pixel[1], ImagerLng=beam.shift_v[view], BladeY1=-200, BladeY2=200,
            )  # fmt: skip
    return {"position": position}


def dicom_file(path, sop_class, image, **values):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.PatientName, dataset.PatientID = sop_class, NAME, IDENTIFIER
    dataset.set_pixel_data(image, "MONOCHROME2", 16)
    for keyword, value in values.items():
        setattr(dataset, keyword, np.round(value, 6).tolist() if isinstance(value, float | list) else value)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def rt_images(folder, integrals, beam, position, kv=100, inverted=False):
    exposure = Dataset()
    exposure.KVP = kv
    for view, image in enumerate(integrals):
        stored = counts(image, AIR)
        dicom_file(
            folder / f"RI.{view}.dcm",
            pydicom.uid.RTImageStorage,
            (65536 - stored if inverted else stored).astype(np.uint16),
            Modality="RTIMAGE",
            PatientPosition=position,
            GantryAngle=float(beam.angles[view] + 90) % 360,
            RadiationMachineSAD=beam.sad[view],
            RTImageSID=beam.sdd[view],
            ImagePlanePixelSpacing=list(beam.pixel[::-1]),
            RTImagePosition=[-(beam.columns - 1) / 2 * beam.pixel[0], (beam.rows - 1) / 2 * beam.pixel[1]],
            XRayImageReceptorTranslation=[beam.shift_u[view], beam.shift_v[view], -500.0],
            RescaleSlope=4,
            RescaleIntercept=0,
            ExposureSequence=pydicom.Sequence([exposure]),
        )
    return {"axes": "varian"}


def ct_series(folder, volume, position="HFS"):
    for k, image in enumerate(volume.hu):
        dicom_file(
            folder / f"CT.{(7 * k) % 1000}.dcm",
            pydicom.uid.CTImageStorage,
            np.rint(image + 1000).astype(np.uint16),
            Modality="CT",
            PatientPosition=position,
            StudyInstanceUID="2.25.1",
            SeriesInstanceUID="2.25.2",
            FrameOfReferenceUID="2.25.3",
            ImagePositionPatient=list(volume.grid.affine[:3] @ [0, 0, k, 1]),
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=list(volume.grid.spacing[1::-1]),
            RescaleSlope=1,
            RescaleIntercept=-1000,
        )


def tiffs(folder, integrals, beam, position):
    folder.mkdir(parents=True, exist_ok=True)
    for view, image in enumerate(integrals):
        Image.fromarray(counts(image).astype(np.uint16)).save(folder / f"view{view}.tif")
    Image.fromarray(counts(0 * integrals[0]).astype(np.uint16)).save(folder / "air.tif")
    (folder / "angles.csv").write_text("".join(f"{angle}\n" for angle in beam.angles))
    (folder / "geometry.toml").write_text(
        f"sad = {beam.sad[0]}\nsdd = {beam.sdd[0]}\npixel = {list(beam.pixel)}\n"
        'angles = "angles.csv"\nair = "air.tif"\n'
        f'shift = [{beam.shift_u[0]}, {beam.shift_v[0]}]\nposition = "{position}"\n'
    )
    return {}
