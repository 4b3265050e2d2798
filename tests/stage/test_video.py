import re

import av
import numpy as np
import pytest
from PIL import Image

from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.video.clips import notes_of
from shotwright_stage.video.delivery import deliver, in_shape
from shotwright_stage.video.outputs import write_output
from shotwright_stage.video.scrubbing import Scrubber
from shotwright_stage.video.uni3c_folder import read_uni3c_folder, saving_conditions
from tests import room
from tests.stage.test_shot import conditions_from

COLOUR = (200, 40, 90)


def numbered(at):
    """Its left half tells its number."""
    return np.hstack([np.full((64, 40, 3), 5 * at + 10), np.full((64, 40, 3), COLOUR)]).astype(np.uint8)


def number_of(picture):
    return round((picture[:, :20].mean() - 10) / 5)


def last_colour_of(frame):
    """By BT.709's own matrix. FFmpeg's quick conversion is up to two levels too dark."""
    kind, scale = (np.uint16, 4) if "10" in frame.format.name else (np.uint8, 1)
    y, u, v = (np.frombuffer(plane, kind)[plane.width - 1] / scale for plane in frame.planes)
    return 255 * ((y - 16) / 219 + np.dot([(0, 1.5748), (-0.1873, -0.4681), (1.8556, 0)], (u - 128, v - 128)) / 224)


@pytest.fixture(scope="module", params=["mp4", "mov"])
def take(request, tmp_path_factory):
    write_output(
        map(numbered, range(48)), 48, 24, "previs", path := tmp_path_factory.mktemp("a") / f"镜头: 1.{request.param}"
    )
    return path


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("a.mp4", "h264", "yuv420p"), ("a.MOV", "prores", "yuv422p10le")]
)
def test_a_delivery_has_the_rate_shape_colours_and_tags(take, tmp_path, name, codec, pixels):
    deliver(take, tmp_path / name, 30000 / 1001, aspect=1.5)
    with av.open(tmp_path / name) as container:
        video, frames = container.streams.video[0], list(container.decode(video=0))
        assert (video.codec.name, video.pix_fmt, str(video.average_rate)) == (codec, pixels, "30000/1001")
        assert (frames[0].colorspace, frames[0].color_primaries, frames[0].color_range) == (1, 1, 1)  # BT.709, limited
    assert re.search(rb"colrncl[cx]\0\x01\0\x0d\0\x01", (tmp_path / name).read_bytes())  # and sRGB's curve
    pictures = [frame.to_ndarray(format="rgb24") for frame in frames]
    assert np.shape(pictures) == (60, 64, 96, 3)
    assert np.abs([number_of(each) / 24 - at / 29.97 for at, each in enumerate(pictures)]).max() < 0.51 / 24
    assert np.abs(last_colour_of(frames[0]) - COLOUR).max() < 2.5
    assert "not generated video" in notes_of(tmp_path / name).credit


def test_png_frames_are_tagged_and_left_as_they_are(take, tmp_path):
    deliver(take, tmp_path / "frames")
    frames = [Image.open(path) for path in sorted((tmp_path / "frames").iterdir())]
    assert [number_of(np.asarray(each)) for each in frames] == list(range(48))
    assert (frames[0].size, frames[0].info["srgb"], frames[0].info["Software"]) == ((80, 64), 0, notes_of(take).credit)


def test_a_take_is_not_delivered_over_itself(take):
    with pytest.raises(InputError, match="the take itself"):
        deliver(take, take)


@pytest.mark.parametrize(
    ("size", "photo", "delivered"),
    [
        ((736, 496), (480, 320), (744, 496)),
        ((800, 448), (1920, 1080), (800, 450)),
        ((512, 688), (3024, 4032), (516, 688)),
    ],
)
def test_common_shapes_are_met_exactly(size, photo, delivered):
    assert in_shape(Size(*size), photo[0] / photo[1]) == delivered


def test_scrubbing_finds_each_frame_in_any_order(take):
    scrubber, order = Scrubber(take), [0, 1, 2, 2, 9, 40, 47, 17, 16, 15, 33, 0]
    assert [number_of(scrubber.at(at / 24)) for at in (*order, -5, 99)] == [*order, 0, 47]


def test_conditions_come_back_from_uni3cs_folder(tmp_path):
    conditions = conditions_from(room.pose(), room.pose((0.5, 0, 1.5)))
    conditions.cameras.K[1, :2, :2] *= 1.2
    for _ in range(2):  # The second replaces the first.
        with saving_conditions(conditions, tmp_path / "out"):
            pass
    read = read_uni3c_folder(tmp_path / "out")
    np.testing.assert_allclose(read.cameras.resized(read.size, conditions.size).K, conditions.cameras.K)
    np.testing.assert_allclose(read.cameras.w2c, conditions.cameras.w2c)
    for own, there in zip(conditions.frames(), read.frames(), strict=True):
        np.testing.assert_array_equal(there.hole_mask, own.hole_mask)
        assert np.abs(there.render.astype(int) - own.render).mean() < 2
    (tmp_path / "out/notes.txt").touch()
    with pytest.raises(InputError, match="holds other files"), saving_conditions(conditions, tmp_path / "out"):
        pass
