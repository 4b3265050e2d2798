"""A virtual screen, with a mouse and a keyboard. Buttons are found by reading their labels, as an artist does."""

import csv
import difflib
import os
import subprocess
import time
from contextlib import contextmanager

from PIL import Image, ImageGrab, ImageOps

SIZE = 1920, 1080
_ENLARGED = 3


@contextmanager
def virtual_screen():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "{}x{}x24".format(*SIZE), "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Screen(f":{server.stdout.readline().strip()}")
        finally:
            server.terminate()


class Screen:
    def __init__(self, display):
        self.display = display
        self.settle = lambda: time.sleep(0.5)

    def picture(self, box=None):
        return ImageGrab.grab(box, xdisplay=self.display).convert("RGB")

    def do(self, *command):
        subprocess.run(["xdotool", *map(str, command)], check=True, env=os.environ | {"DISPLAY": self.display})
        self.settle()

    def point(self, x, y):
        """Blender lights a button only for a pointer that moves over it."""
        self.do("mousemove", round(x) - 2, round(y), "sleep", 0.05, "mousemove", round(x), round(y))

    def click(self, x, y):
        self.point(x, y)
        self.do("click", 1)

    def drag(self, start, end, button=1):
        self.point(*start)
        self.do("mousedown", button)
        for share in (0.5, 1):
            self.point(*(a + share * (b - a) for a, b in zip(start, end, strict=True)))
        self.do("mouseup", button)

    def keys(self, *keys):
        for key in keys:
            self.do("key", key)

    def type(self, text):
        self.do("type", "--", text)

    def find(self, label, box):
        """The middle of the topmost words in the box that read like the label. None if there are none."""
        words, count = self._words(box), len(label.split())
        runs = [words[at : at + count] for at in range(len(words) - count + 1)]

        def likeness(run):
            return difflib.SequenceMatcher(None, " ".join(text for text, _, _ in run), label).ratio()

        best = max(runs, key=lambda run: (likeness(run), -run[0][2]), default=None)
        return (sum(x for _, x, _ in best) / count, best[0][2]) if best and likeness(best) > 0.85 else None

    def _words(self, box):
        # Light letters on several greys and on blue: only the letters are this bright in red.
        ink = self.picture(box).getchannel("R")
        ink = ink.resize((ink.width * _ENLARGED, ink.height * _ENLARGED), Image.Resampling.LANCZOS)
        ink = ImageOps.invert(ink.point(lambda level: min(max((level - 95) * 3, 0), 255)))
        command, environment = ["tesseract", "-", "-", "--psm", "11", "tsv"], os.environ | {"OMP_THREAD_LIMIT": "1"}
        as_pgm = b"P5 %d %d 255\n" % ink.size + ink.tobytes()
        table = subprocess.run(command, input=as_pgm, capture_output=True, check=True, env=environment).stdout.decode()
        return [
            (
                row["text"],
                box[0] + (int(row["left"]) + int(row["width"]) / 2) / _ENLARGED,
                box[1] + (int(row["top"]) + int(row["height"]) / 2) / _ENLARGED,
            )
            for row in csv.DictReader(table.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
            if row["text"].strip()
        ]
