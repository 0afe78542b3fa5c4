"""Finds, checks and unpacks PyTorch's source. As a command, it fetches one release's."""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from releases import RELEASES, Release, release_for

ATEN = "aten/src/ATen"
# The rest of the source is never read.
USED = (ATEN, "c10/core", "torchgen", "version.txt", "LICENSE", "NOTICE")
# These hold the kernels, and the headers that they share with the CPU's.
KERNEL_FOLDERS = ("cuda", "cuda/detail", "native", "native/cuda", "native/cudnn", "native/ufunc")
UPSTREAM = "https://github.com/pytorch/pytorch/archive/refs/tags/v{version}.tar.gz"
TIMEOUT_SECONDS = 60


class SourceError(Exception):
    pass


def supported(version: str) -> Release:
    release = release_for(version)
    if release is None:
        versions = " or ".join(each.version for each in RELEASES)
        raise SourceError(
            f"the emulator does not support PyTorch {version}; use --torch {versions}"
        )
    return release


def kernel_files(root: Path) -> Iterator[Path]:
    for folder in KERNEL_FOLDERS:
        for path in sorted((root / ATEN / folder).iterdir()):
            is_cpu_code = folder == "native" and path.suffix != ".h"
            if path.suffix in (".cu", ".cuh", ".cpp", ".h") and not is_cpu_code:
                yield path


def generator_files(root: Path) -> list[Path]:
    """What torchgen's output follows from."""
    return sorted(
        [
            *(root / ATEN / "native").glob("*.yaml"),
            *(root / ATEN / "templates").iterdir(),
            *(root / "torchgen").rglob("*.py"),
        ]
    )


def digest(root: Path, files: list[Path]) -> str:
    """Of contents, so that it holds for a release whichever archive it came in."""
    total = hashlib.sha256()
    for path in files:
        total.update(str(path.relative_to(root)).encode())
        total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()


def unpack(archive: Path, folder: Path) -> None:
    """Takes only plain files, out of the one folder that an archive of the source holds."""
    try:
        with tarfile.open(archive) as members:
            for member in members:
                parts = PurePosixPath(member.name).parts[1:]
                name = "/".join(parts) + "/"
                is_used = any(name.startswith(f"{used}/") for used in USED)
                if member.isfile() and is_used and ".." not in parts:
                    contents = members.extractfile(member)
                    assert contents is not None
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(contents.read())
    except (tarfile.TarError, EOFError) as error:
        raise SourceError(f"{archive} is not a whole tar archive") from error


def version_of(root: Path, shown: Path) -> str:
    for needed in ("version.txt", "torchgen/gen.py", *(f"{ATEN}/{f}" for f in KERNEL_FOLDERS)):
        if not (root / needed).exists():
            raise SourceError(f"{shown} is not PyTorch's source: it has no {needed}")
    return (root / "version.txt").read_text().strip()


def addresses(release: Release) -> Iterator[str]:
    """First the mirrors that apt is set up to use, whose archive is much the smaller."""
    if shutil.which("apt-get"):
        listing = subprocess.run(
            ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"],
            capture_output=True,
            text=True,
            check=False,
        )
        for mirror in dict.fromkeys(listing.stdout.split()):
            component = {"debian": "main", "ubuntu": "universe"}.get(PurePosixPath(mirror).name)
            if component:
                yield f"{mirror}pool/{component}/p/pytorch/{release.debian_archive}"
    yield UPSTREAM.format(version=release.version)


def fetch(release: Release, folder: Path) -> None:
    failures = ""
    for address in addresses(release):
        print(f"dev: downloading PyTorch's source into {folder}: {address}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            archive, root = Path(work, "archive"), Path(work, "source")
            try:
                with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as reply:
                    archive.write_bytes(reply.read())
                unpack(archive, root)
                version_of(root, archive)
                found = digest(root, [*kernel_files(root), *generator_files(root)])
                if found != release.digest:
                    raise SourceError(f"its checksum is {found}, and should be {release.digest}")
                os.rename(root, folder)
                return
            except (OSError, SourceError) as error:
                failures += f"\n  {address}: {error}"
    raise SourceError(
        f"could not fetch the source of PyTorch {release.version}:{failures}\n"
        "Give a checkout or an archive of it with --torch-source."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", nargs="?", help="without it, the newest release is printed")
    parser.add_argument("folder", nargs="?", type=Path, help="without it, nothing is fetched")
    arguments = parser.parse_args()
    try:
        release = supported(arguments.version) if arguments.version else RELEASES[0]
        if arguments.folder:
            fetch(release, arguments.folder)
        else:
            print(release.version)
    except SourceError as error:
        sys.exit(f"dev: {error}")


if __name__ == "__main__":
    main()
