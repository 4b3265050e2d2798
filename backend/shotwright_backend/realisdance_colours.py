"""Fetches RealisDance's vertex colours and hand vertices, which we may not ship."""

import urllib.request
from pathlib import Path

from shotwright_stage.atomic import appearing_whole
from shotwright_stage.errors import InputError, reading
from shotwright_stage.people.colours import SHA256, check_digest, fetched_folder, holds_published_files

SOURCE = (
    "https://raw.githubusercontent.com/alibaba-damo-academy/Uni3C/75ed6e2180316b7f07398e4e88ea8bdba3e6970c"
    "/third_party/GVHMR_realisdance/hmr4d/utils/body_model"
)
LICENCE = (
    "These two files have no licence of their own. Their repository is Apache-2.0, but they sit in its copy of GVHMR, "
    "which is for non-commercial use, and they are tied to SMPL-X, whose licence is non-commercial and forbids "
    "redistribution."
)
_LARGEST_BYTES = 1 << 20


def is_installed() -> bool:
    return holds_published_files(fetched_folder())


def install(source: Path | str = SOURCE) -> Path:
    """From a folder or a URL. Nothing is kept unless both checksums match."""
    contents = {name: _read(source, name) for name in SHA256}
    for name, content in contents.items():
        check_digest(name, content)
    for name, content in contents.items():
        with appearing_whole(fetched_folder() / name) as draft:
            draft.write_bytes(content)
    return fetched_folder()


def _read(source: Path | str, name: str) -> bytes:
    if isinstance(source, Path):
        with reading(source / name, "RealisDance's file"), (source / name).open("rb") as file:
            return file.read(_LARGEST_BYTES)
    try:
        with urllib.request.urlopen(f"{source}/{name}", timeout=30) as response:
            return response.read(_LARGEST_BYTES)
    except OSError as error:
        raise InputError(f"{name} could not be downloaded ({error}). Get it from {source} and use --from.") from error
