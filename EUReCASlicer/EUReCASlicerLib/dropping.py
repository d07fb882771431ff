"""Which drops on Slicer's window EUReCA offers to open. It must be quick, and modest beside other readers."""

import itertools
import zipfile
from pathlib import Path, PurePosixPath

_TELLTALE_NAMES = ("geometry.xml", "geometry.toml", "scan.xml", "_frames.xml", "projectioninfo.xml")
_TELLTALE_SUFFIXES = (".xim", ".hnd", ".his")
_POSSIBLE_SUFFIXES = (".zip", ".xml", ".h5", ".hdf", ".hdf5", ".mat")
_NAMES_LOOKED_AT = 300


def mayBeScan(path: Path, moduleIsOpen: bool) -> bool:
    """While the module is open, whatever could be a scan. Otherwise only what has a scanner's file names."""
    try:
        if moduleIsOpen and (path.is_dir() or path.suffix.lower() in _POSSIBLE_SUFFIXES):
            return True
        if path.is_dir():
            names = [file.name for file in itertools.islice(path.rglob("*"), _NAMES_LOOKED_AT)]
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                names = [PurePosixPath(name).name for name in archive.namelist()]
        else:
            names = [path.name]
    except (OSError, zipfile.BadZipFile):
        return False
    return any(name.lower() in _TELLTALE_NAMES or name.lower().endswith(_TELLTALE_SUFFIXES) for name in names)
