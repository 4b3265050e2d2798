"""A backend on this machine, started from the panel."""

import os
import shutil
import subprocess
from collections.abc import Generator
from pathlib import Path

import bpy

from shotwright_protocol.address import Address
from shotwright_protocol.progress import Progress
from shotwright_stage.errors import InputError

from .preferences import preferences
from .session import Activity, current


def backend_program() -> str:
    chosen = os.path.expanduser(bpy.path.abspath(preferences().backend))  # noqa: PTH111 (it may be empty)
    if not (program := shutil.which(chosen or "shotwright")):
        raise InputError("Choose the backend's `shotwright` program in the add-on's preferences.")
    return program


def start_backend(address: str) -> Generator[Progress, None, None]:
    """It outlives Blender only for as long as it has jobs: the end of its standard input tells it to finish up."""
    if not Address.parse(address).is_loopback:
        raise InputError("That address is another machine's. Use 127.0.0.1.")
    log = Path(bpy.utils.extension_path_user(__package__, create=True), "backend.log")
    with log.open("ab") as file:
        start = file.tell()
        try:
            current.backend = process = subprocess.Popen(
                [backend_program(), "serve", "--attached", "--bind", address],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                env={name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise InputError(f"The backend's program cannot be run: {error.strerror}.") from error
    with log.open("rb") as file:
        said = b""
        file.seek(start)
        while b"Listening on" not in said:
            yield Progress("Starting the backend")
            has_ended = process.poll() is not None
            said += file.read()
            if has_ended:
                last_words = said.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
                raise InputError(last_words or f"The backend stopped at once. Its log is {log}")


def stop_backend() -> Activity:
    if current.backend:
        current.backend.terminate()
    while current.backend_runs:
        yield Progress("Stopping the backend")
    return "Stopped. Unfinished jobs go on at its next start."
