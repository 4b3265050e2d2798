"""An artist's day, from installing the zip to handing a clip to an editor. Each step checks its outcome."""

import av
import numpy as np
from PIL import Image

from tests import performer

from .screen import SIZE

SET = "courtyard Set"


class Day:
    def __init__(self, window, folder, pictures):
        self.window, self.screen, self.folder, self.pictures = window, window.screen, folder, pictures
        self.film = []

    def live(self, archive, address):
        self.install(archive, address)
        for step in (self.load, self.erase, self.move, self.stage, self.shoot, self.compare, self.deliver, self.check):
            print(step.__name__, flush=True)
            step()
        pictures, durations = zip(*self.film, strict=True)
        options = {"save_all": True, "append_images": pictures[1:], "duration": durations, "loop": 0, "quality": 60}
        pictures[0].save(self.pictures / "day.webp", **options)

    def install(self, archive, address):
        self.window.search("Install from Disk")
        self.window.open(archive)
        self.window.wait(lambda state: hasattr(state, "busy"))
        self.window.open_tab("Shotwright")
        self.window.fill_in("127.0.0.1:5570", address.removeprefix("tcp://"))
        self.window.press("Test Connection")
        assert "Connected" in self.window.finish().notes["server"]
        self.window.press("Server")

    def load(self):
        self.window.press("Load Photo")
        self.window.open(self.folder / "courtyard.exr")
        assert self.window.finish().objects[SET] == 1152 * 720
        edge = self.window.state.regions["WINDOW"][3] + 1
        self.screen.drag((600, edge), (600, edge - 50))  # Blender's timeline is too low to show markers.
        self.screen.point(600, self.window.state.bottom - 20)
        self.screen.keys("Home")
        self.screenshot("set")
        self.record(1200)

    def erase(self):
        before = self.window.state.objects[SET]
        self.window.press("Level and Dress")
        self.window.press("Erase Points")
        self.screen.drag(self.window.in_view(0.4, 0.3), self.window.in_view(0.6, 0.4))
        assert 0.8 * before < self.window.state.objects[SET] < before
        self.screen.keys("ctrl+z")
        assert self.window.state.objects[SET] == before
        self.window.press("Level and Dress")

    def move(self):
        self.window.choose("Add Move", "Orbit")
        self.window.press("Preview")
        self.scrub()
        self.screenshot("preview")
        self.window.press("Generate Previs")
        state = self.window.finish()
        assert (state.takes, state.view, state.has_floor) == (["courtyard_001_previs.mp4"], "TAKE", False)

    def check(self):
        """A move that is keyed by hand, and goes much too far."""
        self.window.press("Preview")
        self.screen.point(*self.window.in_view(0.5, 0.5))
        self.screen.keys("shift+Right", "g", "x", "x")
        self.screen.type("9")
        self.screen.keys("Return", "i")
        self.window.press("Previs")
        self.screen.keys("u")
        x, y = self.window.find("480p")
        self.screen.click(x, y + 25)  # The prompt's placeholder is too faint to read.
        self.screen.type("A sunny courtyard")
        self.screen.keys("Return")
        assert self.window.state.prompt == "A sunny courtyard"
        self.window.press("Generate")
        assert any("Too many holes" in name for name in self.window.finish().markers)
        assert "was not sent" in self.window.state.notes["shot"]
        self.window.press("Too many holes")
        self.window.finish()
        self.screenshot("check")
        self.window.press("Shorten the Move")
        state = self.window.finish()
        assert not any("holes" in name for name in state.markers) and state.camera.endswith("%")

    def shoot(self):
        self.window.press("Generate Previs")
        assert self.window.finish().take == "courtyard_002_previs.mp4"
        self.scrub()

    def stage(self):
        """The ball rolls to the left, and somebody walks in."""
        self.window.press("Preview")
        assert self.window.state.has_floor
        self.window.press("Objects and Drags")
        self.window.press("Pick Object")
        x, y = self.ball()
        self.screen.click(x, y)
        assert "Object" in self.window.finish().objects
        self.window.press("Draw Box:")
        self.screen.drag((x - 430, y - 98), (x - 328, y + 4))
        self.window.press("Show Paths")
        self.window.finish()
        self.screenshot("objects")
        self.window.press("Hide Paths")
        self.window.press("Objects and Drags")
        self.window.press("People")
        self.window.press("Import Motion")
        self.window.open(performer.save_walk(self.folder / "walk.npz", frames=110))
        assert "walk Body" in self.window.finish().objects
        self.screenshot("people")
        self.window.press("People")

    def compare(self):
        self.window.press("1: Previs")
        assert self.window.state.take == "courtyard_001_previs.mp4"
        self.window.press("2: Previs")
        self.window.choose("Nothing", "Conditions")
        self.window.finish()
        self.screenshot("takes")
        camera = self.window.state.camera
        self.window.press("Restore")
        assert self.window.finish().camera not in (camera, None)

    def deliver(self):
        (project := self.folder / "my project").mkdir()
        self.screen.point(*self.window.in_view(0.5, 0.5))
        self.screen.keys("ctrl+shift+s")
        self.window.save(project, "shot.blend")
        self.window.search("Revert")
        self.screen.keys("Return")
        assert len(self.window.state.takes) == 2
        self.window.press("Deliver")
        self.window.save(project, "cut.mp4")
        self.window.finish()
        with av.open(project / "cut.mp4") as cut:
            video = cut.streams.video[0]
            assert (video.width / video.height, video.average_rate, video.frames) == (1152 / 720, 24, 120)

    def scrub(self):
        self.screen.point(*self.window.in_view(0.02, 0.95))
        self.screen.keys("shift+Left", "Right", "Right", "Right")
        for _ in range(14):
            self.screen.do("key", "--repeat", 8, "Right")
            self.window.finish()
            self.record(130)
        self.record(500)

    def ball(self):
        red, green, blue = np.asarray(self.screen.picture(), int).transpose(2, 0, 1)
        rows, columns = np.nonzero((red > 150) & (green < 60) & (blue < 70))
        return np.median(columns), np.median(rows)

    def view(self):
        """The 3D view and the timeline."""
        left, top, right, _ = self.window.state.regions["WINDOW"]
        return self.screen.picture((left, top, right, min(self.window.state.bottom, SIZE[1])))

    def screenshot(self, name):
        self.screen.point(*self.window.in_view(0.02, 0.95))
        self.view().save(self.pictures / f"{name}.webp", quality=82)

    def record(self, milliseconds):
        (picture := self.view()).thumbnail((1000, 1000), Image.Resampling.LANCZOS)
        self.film.append((picture, milliseconds))
