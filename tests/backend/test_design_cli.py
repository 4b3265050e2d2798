import json

import av
import numpy as np
import pytest
from PIL import Image

from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.tracks import Kind
from shotwright_stage.video.clips import length_of, model_frames
from shotwright_stage.video.outputs import write_output
from tests import room

SIZE = Size(room.WIDTH, room.HEIGHT)
PHOTO = room.trace(room.pose())[0]


def shrunk(frame):
    return np.asarray(Image.fromarray((frame * 255 + 0.5).astype(np.uint8)).resize(SIZE))


def red_box(picture):
    rows, columns = np.nonzero(room.is_red(picture))
    return [int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1]


@pytest.fixture
def shoot(shotwright, room_files, tmp_path):
    def run(design, *options, out="out.npy", encoding="utf-8", **expected):
        (tmp_path / "design.json").write_text(json.dumps(design), encoding)
        given = room_files / "room.png", "--depth", room_files / "depth.npy", "--intrinsics", room_files / "K.txt"
        return shotwright(
            "shot", *given, "--design", tmp_path / "design.json", *options, "-o", tmp_path / out, **expected
        )

    return run


@pytest.mark.parametrize("depth", ["perspective", "ground"])
def test_drawn_boxes_put_the_object_where_the_room_would_have_it(shoot, room_files, tmp_path, depth):
    places = {4: (1.2, 0.5), 8: (-1, 2.5)}
    keys = [
        {"frame": frame, "box": red_box(room.trace(room.pose(), board_at=at)[0]), "depth": depth}
        for frame, at in places.items()
    ]
    design = {"objects": [{"mask": str(room_files / "board.png"), "keys": keys}]}
    shoot(design, "--frames", 9, "--move", "truck-right:0.6,ease=linear", encoding="utf-16")
    frames = np.load(tmp_path / "out.npy")
    for frame, at in places.items():  # A wrong depth would show as the wrong parallax.
        truth = room.trace(room.pose((0.6 * frame / 8, 0, 1.5)), board_at=at)[0]
        assert room.overlap(room.is_red(shrunk(frames[frame])), room.is_red(truth)) > 0.93


def test_a_clicked_object_and_its_drag_reach_wan_move_through_a_server(shoot, server, tmp_path):
    design = {
        "objects": [{"at": [240, 150], "keys": [{"frame": 4, "move": [1, 0, 0]}]}],
        "drags": [{"at": [280, 75], "keys": [{"frame": 4, "to": [280, 45]}]}],
        "pins": [{"at": [60, 250]}],
    }
    options = "--frames", 5, "--steps", 1, "--engine", "uni3c", "--server", server.address
    said = shoot(design, *options, "--save-conditions", tmp_path / "c.npz")
    assert "track input" not in said
    conditions = np.load(tmp_path / "c.npz")
    mask = np.asarray(Image.fromarray(conditions["object_masks"][0]).resize(SIZE)) > 127
    assert room.overlap(mask, room.is_red(PHOTO)) > 0.95
    tracks = conditions["tracks"] * SIZE / Size.of(conditions["image"])
    (drag,), (pin,) = (tracks[-1, conditions["track_kinds"] == kind] for kind in (Kind.DRAG, Kind.PIN))
    np.testing.assert_allclose([drag, pin], [(280 + 420 / 3.93, 45), (60, 250)], atol=1)


def test_what_a_backbone_cannot_honour_is_said_first(shoot, tiny_models):
    design = {"drags": [{"at": [280, 75], "keys": [{"frame": 1, "to": [280, 45]}]}]}
    said = shoot(design, "--frames", 1, "--steps", 1, *tiny_models)
    assert said.index("only through the point render") < said.index("Wrote")
    shoot(design, "--frames", 1, "--no-camera-control", *tiny_models, fails="nothing would carry")


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"drag": []}, "unknown field `drag`"),
        ({"pins": [{"at": [900, 10]}]}, "outside the 480x320 photo"),
        ({"objects": [{"keys": []}]}, "needs one of"),
        ({"objects": [{"mask": "none.png"}]}, "no file at"),
    ],
)
def test_a_bad_design_is_refused(shoot, tmp_path, design, message):
    shoot(design, fails=message)
    assert not (tmp_path / "out.npy").exists()


def test_a_take_is_extended_through_a_server_but_not_by_another_engine(shoot, server, tmp_path):
    shoot({}, "--frames", 5, "--move", "tilt-up:5", out="take.mp4")
    options = "--frames", 13, "--move", "truck-left:1,ease=linear", "--server", server.address, "--extend"
    shoot({}, *options, tmp_path / "take.mp4")
    frames = np.load(tmp_path / "out.npy")
    assert len(frames) == 13
    for frame, pose in ((4, room.pose(tilt=-5)), (5, room.pose((-5 / 12, 0, 1.5)))):
        assert room.overlap(room.is_red(shrunk(frames[frame])), room.is_red(room.trace(pose)[0])) > 0.95
    shoot({}, *options, tmp_path / "take.mp4", "--engine", "uni3c", fails="by previs")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "a clip.mp4"
    room.save_clip(path)
    return path


def test_a_clips_motion_is_tracked_boxed_and_put_on_an_edited_frame(shotwright, server, clip, tmp_path):
    Image.fromarray(room.clip_frame(0)[..., ::-1]).save(tmp_path / "edited.png")
    options = "--save-conditions", tmp_path / "c.npz", "--server", server.address, "-o", tmp_path / "out.npy"
    shotwright("transfer", clip, tmp_path / "edited.png", *options)
    conditions, frames = np.load(tmp_path / "c.npz"), np.load(tmp_path / "out.npy")
    scale = np.divide(SIZE, Size.of(conditions["image"]))
    tracks, visible = conditions["tracks"] * scale, conditions["track_visible"] > 0
    assert len(frames) == len(tracks) == 17
    columns, rows = tracks[0, visible[0] & visible[-1]].astype(int).T
    moved, on_board = (tracks[-1] - tracks[0])[visible[0] & visible[-1], 0], room.is_red(PHOTO)[rows, columns]
    assert on_board.sum() > 60
    assert np.median(moved[on_board]) == pytest.approx(420 * 0.7 / 4.05, abs=2)
    assert np.median(np.abs(moved[~on_board])) < 0.3
    (box,) = conditions["boxes"][-1]
    np.testing.assert_allclose(box[:4] * np.tile(scale, 2), red_box(room.clip_frame(1)), atol=14)
    assert room.overlap(room.is_red(shrunk(frames[-1])[..., ::-1]), room.is_red(room.clip_frame(1))) > 0.8

    shotwright(
        "transfer",
        clip,
        tmp_path / "edited.png",
        "--leave-out",
        "170,50,310,260",
        "--frames",
        5,
        "--engine",
        "uni3c",
        "--steps",
        1,
        *options,
    )
    assert "boxes" not in np.load(tmp_path / "c.npz")


@pytest.mark.parametrize("fps", [12, 16, 24, 30000 / 1001, 60])
def test_a_clip_is_read_by_time(tmp_path, fps):
    count = round(1.5 * fps)
    write_output(
        (np.full((32, 48, 3), 2 * at, np.uint8) for at in range(count)), count, fps, "previs", tmp_path / "a.mp4"
    )
    shown = np.array([frame.mean() / 2 for frame in model_frames(tmp_path / "a.mp4", Size(48, 32))])
    assert len(shown) == length_of(tmp_path / "a.mp4") == int((count - 1) / fps * 16 + 1e-6) + 1
    assert np.abs(shown - np.arange(len(shown)) * fps / 16).max() <= 1  # Half a frame, and a level of the codec's.


def test_a_phones_sideways_clip_is_read_upright(tmp_path):
    with av.open(tmp_path / "phone.mov", "w") as container:
        stream = container.add_stream("libx264", 16)
        stream.width, stream.height = SIZE[::-1]
        stream.set_display_rotation(-90)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(np.rot90(PHOTO).copy())), *stream.encode()])
    (frame,) = model_frames(tmp_path / "phone.mov", SIZE)
    assert np.abs(frame.astype(int) - PHOTO).mean() < 4


def test_an_avi_whose_frames_are_stored_out_of_order_is_read_evenly(tmp_path):
    with av.open(tmp_path / "old.avi", "w") as container:
        stream = container.add_stream("libx264", 16)
        stream.width, stream.height = 48, 32
        for at in range(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), 12 * at, np.uint8))))
        container.mux(stream.encode())
    assert [round(frame.mean() / 12) for frame in model_frames(tmp_path / "old.avi", Size(48, 32))] == list(range(20))


def test_a_playlist_is_not_followed(clip, tmp_path, shotwright, own_server, room_files):
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile '{clip}'\n")
    with pytest.raises(InputError, match="cannot be read as a video"):
        length_of(tmp_path / "list.mp4")
    given = tmp_path / "list.mp4", room_files / "room.png", "--server", own_server.address, "-o", tmp_path / "a.mp4"
    shotwright("transfer", *given, fails="The file cannot be read as a video")
