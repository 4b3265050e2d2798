"""Blender on the virtual screen. All that is done to it is done with the mouse and the keyboard."""

import json
import math
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from .screen import SIZE

WHOLE = 0, 0, *SIZE


@contextmanager
def blender_on(screen, command, folder):
    """With nothing of the user's own. All that it reads is in `folder`, in case it is sandboxed."""
    witness, report = shutil.copy(Path(__file__).with_name("witness.py"), folder), folder / "state.json"
    report.unlink(missing_ok=True)
    own = {"DISPLAY": screen.display, "HOME": str(folder), "BLENDER_USER_RESOURCES": str(folder / "blender")}
    (folder / "blender").mkdir(exist_ok=True)
    command = [*command, "-noaudio", "-p", *map(str, WHOLE), "--python", witness, "--", report]
    with (
        (folder / "blender.log").open("a") as log,
        subprocess.Popen(command, env=os.environ | own, stdout=log, stderr=log) as process,
    ):
        try:
            window = Window(screen, report)
            window.wait(lambda state: state.ticks > 3)
            yield window
        finally:
            process.kill()


class Window:
    def __init__(self, screen, report):
        self.screen, self._report = screen, report
        screen.settle = self._settle

    @property
    def state(self):
        return SimpleNamespace(**json.loads(self._report.read_bytes()))

    def wait(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (self._report.exists() and condition(self.state)):
            assert time.monotonic() < deadline, self.state
            time.sleep(0.03)

    def finish(self):
        """Whatever was pressed must end without an error."""
        self.wait(lambda state: not state.busy)
        self._settle()
        assert not self.state.errors, self.state.errors
        return self.state

    def in_view(self, right, down):
        """A place in the 3D view, in shares of what the sidebar leaves free."""
        (left, top, _, bottom), sidebar = (self.state.regions[name] for name in ("WINDOW", "UI"))
        return left + right * (sidebar[0] - left), top + down * (bottom - top)

    def open_tab(self, name):
        """Its letters stand on end, so each tab is tried."""
        self.screen.point(*self.in_view(0.5, 0.5))
        self.screen.keys("n")
        self.wait(lambda state: state.regions["UI"][2] - state.regions["UI"][0] > 100)
        _, top, right, bottom = self.state.regions["UI"]
        for y in range(top + 150, bottom, 40):
            self.screen.click(right - 10, y)
            if self.state.tab == name:
                return
        raise AssertionError(f"There is no tab called {name}.")

    def find(self, label, box=None):
        """By default in the sidebar, which is scrolled if need be."""
        if box:
            return self.screen.find(label, box)
        left, top, right, bottom = self.state.regions["UI"]
        for scroll in (None, 5, 4):
            if scroll:
                self.screen.point(left + 8, (top + bottom) / 2)
                self.screen.do("click", "--repeat", 30, "--delay", 5, scroll)
            if place := self.screen.find(label, (left, top, right - 22, bottom)):
                return place
        return None

    def press(self, label, box=None):
        before, place = None, self.find(label, box)
        while place and not (before and math.dist(before, place) < 2):  # Panels slide when one above them folds.
            before, place = place, self.find(label, box)
        assert place, f"Nothing says '{label}'."
        self.screen.click(*place)

    def fill_in(self, label, text):
        self.press(label)
        self.screen.type(text)
        self.screen.keys("Return")

    def choose(self, menu, item):
        self.press(menu)
        self.press(item, (SIZE[0] // 2, 0, *SIZE))

    def search(self, command):
        self.screen.point(*self.in_view(0.5, 0.5))
        self.screen.keys("F3")
        self.screen.type(command)
        self.screen.keys("Return")

    def open(self, path):
        """In the file browser that has just been asked for. Its folder field takes a whole path."""
        self._in_browser(path)
        self.screen.keys("Return")
        self.wait(lambda state: "FILE_BROWSER" not in state.areas)

    def save(self, folder, name):
        self._in_browser(folder)
        self.screen.click(SIZE[0] / 2, self.state.bottom - 20)
        self.screen.type(name)
        self.screen.keys("Return", "Return")
        self.wait(lambda state: "FILE_BROWSER" not in state.areas)

    def _in_browser(self, path):
        self.wait(lambda state: "FILE_BROWSER" in state.areas)
        self.screen.point(SIZE[0] / 2, SIZE[1] / 2)
        self.screen.keys("ctrl+l")
        self.screen.type(str(path))
        self.screen.keys("Return")

    def _settle(self):
        """Timers run between redraws, so after a few of them Blender has shown the outcome."""
        ticks = self.state.ticks
        self.wait(lambda state: state.ticks > ticks + 2)
