"""Build the archive for "Install from file" in Slicer's Extensions Manager. It needs only Python.

python Packaging/build_archive.py
"""

import argparse
import re
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
MODULE = ROOT / "EUReCASlicer"
NAME = "EUReCA"
SLICER_VERSIONS = ("5.10", "5.12")


def install_list(module: Path = MODULE) -> list[Path]:
    """The files that the patterns in the module's CMakeLists.txt match, relative to its folder."""
    patterns = re.findall(
        r'^ +"(.+)"$', (module / "CMakeLists.txt").read_text(encoding="utf-8"), re.MULTILINE
    )
    found = (
        file for pattern in map(Path, patterns) for file in (module / pattern.parent).rglob(pattern.name)
    )
    return sorted({file.relative_to(module) for file in found})


def build(folder: Path, versions: list[str], macos_revision: str | None = None) -> Path:
    """Slicer looks only in the folders that bear its own version, so one archive can serve several."""
    source = (MODULE / "eureca" / "__init__.py").read_text(encoding="utf-8")
    version = re.findall(r'^__version__ = "(.+)"', source, re.MULTILINE)[0]
    top = inner = PurePosixPath(f"{NAME}-{version}")
    if macos_revision:
        top = PurePosixPath(f"{top}-macos-{macos_revision}")
        inner = top / "Slicer.app" / "Contents" / f"Extensions-{macos_revision}" / NAME
    files = {}
    for slicer in (f"Slicer-{each}" for each in versions):
        files |= {inner / "share" / slicer / name: ROOT / name for name in (f"{NAME}.s4ext", "LICENSE")}
        modules = inner / "lib" / slicer / "qt-scripted-modules"
        files |= {modules / file.as_posix(): MODULE / file for file in install_list()}
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(
        folder / f"{top}.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for parent in sorted({parent for name in files for parent in name.parents[:-1]}):
            archive.mkdir(str(parent), 0o755)
        for name, file in files.items():
            archive.write(file, str(name))
            archive.getinfo(str(name)).external_attr = 0o100644 << 16  # readable by every user of that Slicer
    return folder / f"{top}.zip"


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the archive for Slicer's 'Install from file'.")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, default=ROOT / "dist", help="(default dist)"
    )
    parser.add_argument(
        "--slicer",
        metavar="X.Y",
        nargs="+",
        default=SLICER_VERSIONS,
        help=f"(default {' '.join(SLICER_VERSIONS)})",
    )
    parser.add_argument("--macos-revision", metavar="N", help="for macOS: the revision in Help > About")
    arguments = parser.parse_args()
    print(build(arguments.output, arguments.slicer, arguments.macos_revision))


if __name__ == "__main__":
    main()
