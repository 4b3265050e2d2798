"""Each reader gives back what was written, and of a damaged file either something sound or a brief refusal."""

import io
import itertools
import json

import av
import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save

from shotwright_backend.cli.design_file import read_design
from shotwright_backend.engines.wan.lora import LoraFile
from shotwright_protocol.tasks import Lora
from shotwright_stage.conform import Size
from shotwright_stage.video.clips import length_of, model_frames, read_take
from shotwright_stage.video.uni3c_folder import read_uni3c_folder
from tests.damage import SCARS, assert_finite, cleanly, damaged, faults_in, plain, scarred, tries, written

SIZE = Size(48, 32)

# Designs


def design_of(x, frame):
    key = {"frame": frame, "box": [x, 1, 2, 3], "depth": [x, 4], "move": [x, 0, 0], "turn": x, "scale": 2}
    return {
        "objects": [{"at": None, "box": [1, 2, 3, 4], "mask": None, "keys": [key], "locked": True}],
        "drags": [{"at": [x, 5], "keys": [{"frame": frame, "to": [6, x]}], "reach": 0.5}],
        "pins": [{"at": [7, x], "reach": None}],
    }


DESIGN = design_of(1.5, 8)


def check_design(path):
    text = json.dumps(msgspec.to_builtins(read_design(path)), allow_nan=False)
    assert json.loads(text).keys() == DESIGN.keys()


@tries(15)
@given(st.floats(-1e6, 1e6), st.integers(0, 1600), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_designs_read_back(tmp_path, x, frame, encoding):
    path = written(tmp_path / "a.json", json.dumps(design_of(x, frame)).encode(encoding))
    assert json.loads(msgspec.json.encode(read_design(path))) == design_of(x, frame)


@tries(60)
@given(faults_in(DESIGN), st.just([]) | SCARS)
def test_damaged_designs(tmp_path, faults, scars):
    path = written(tmp_path / "a.json", scarred(json.dumps(damaged(DESIGN, faults), default=plain).encode(), scars))
    with cleanly():
        check_design(path)


# Clips and Uni3C's folders

CODECS = {"mp4": "libx264", "mov": "mjpeg", "matroska": "libx264", "webm": "libvpx", "avi": "mpeg4"}
CODECS |= {"mpegts": "mpeg2video", "gif": "gif"}


def video(levels, kind="mp4", size=SIZE, fps=16, skipped=0, options=None, **metadata):
    """Each frame is one level of grey."""
    with av.open(stream := io.BytesIO(), "w", format=kind, options={"fflags": "bitexact"}) as container:
        container.metadata.update(metadata)
        track = container.add_stream(CODECS[kind], fps, options, width=size.width, height=size.height)
        track.pix_fmt = {"gif": "gray", "mov": "yuvj420p"}.get(kind, "yuv420p")
        frames = [av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), level, np.uint8)) for level in levels]
        container.mux([packet for frame in (*frames, None) for packet in track.encode(frame)][skipped:])
    return stream.getvalue()


def cut_between_keys(interval):
    """Five packets, of which those before the next key frame give no picture."""
    return video([0, *LEVELS], skipped=1, options={"g": str(interval), "bf": "0", "sc_threshold": "0"})


LEVELS = [0, 60, 120, 180, 240]
CLIPS = {kind: video(LEVELS, kind, fps=25, comment="Shotwright uni3c") for kind in CODECS}
CAM_INFO = {"intrinsic": np.diag([50.0, 50, 1]), "extrinsic": np.tile(np.eye(4), (5, 1, 1)), "width": 48, "height": 32}
FOLDER = dict.fromkeys(["render.mp4", "render_mask.mp4", "smpl_render.mp4", "hand_render.mp4"], video(LEVELS))
FOLDER["cam_info.json"] = json.dumps(CAM_INFO, default=plain).encode()


def check_clip(path):
    expected = min(length_of(path), 20)
    assert [frame.shape for frame in itertools.islice(model_frames(path, SIZE), 20)] == [(32, 48, 3)] * expected
    assert read_take(path, "uni3c", SIZE, 81).length >= 1


def folder_of(folder, changes):
    for name, data in (FOLDER | changes).items():
        written(folder / name, data)
    return read_uni3c_folder(folder)


def check_folder(folder, changes):
    conditions = folder_of(folder, changes)
    assert_finite(conditions.cameras.K, (len(conditions.cameras), 3, 3))
    for source in (conditions.frames, conditions.figures):
        sizes = [[Size.of(plane) for plane in planes[:2]] for planes in source()]
        assert sizes == [[sizes[0][0]] * 2] * len(conditions.cameras)


@tries(10)
@given(st.lists(st.integers(0, 255), min_size=1, max_size=6), st.sampled_from(["mp4", "mov", "matroska", "avi"]))
def test_clips_read_back(tmp_path, levels, kind):
    path = written(tmp_path / "a", video(levels, kind))
    assert length_of(path) == len(levels)
    np.testing.assert_allclose([frame.mean() for frame in model_frames(path, SIZE)], levels, atol=5)


@tries(60)
@given(st.sampled_from(list(CLIPS)), SCARS)
def test_scarred_clips(tmp_path, kind, scars):
    with cleanly():
        check_clip(written(tmp_path / "a", scarred(CLIPS[kind], scars)))


@pytest.mark.parametrize(("interval", "cause"), [(2, ""), (5, "most of its frames")])
def test_a_clip_gives_the_length_that_it_promised_or_is_refused(tmp_path, interval, cause):
    with cleanly(cause):
        check_clip(written(tmp_path / "a", cut_between_keys(interval)))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("render.mp4", cut_between_keys(2), "only 4 of its 5"),
        ("hand_render.mp4", cut_between_keys(2), "only 4 of its 5"),
        ("render_mask.mp4", video(LEVELS, size=Size(32, 32)), "its mask 32x32"),
    ],
    ids=["short render", "short hands", "small mask"],
)
def test_videos_that_disagree_are_refused(tmp_path, name, data, cause):
    with cleanly(cause):
        check_folder(tmp_path, {name: data})


@tries(5)
@given(st.lists(st.integers(0, 100) | st.integers(155, 255), min_size=5, max_size=5))
def test_folders_read_back(tmp_path, levels):
    conditions = folder_of(tmp_path, dict.fromkeys(["render.mp4", "render_mask.mp4", "hand_render.mp4"], video(levels)))
    found = [[plane.mean() for plane in planes.values()] for planes in conditions.videos()]
    expected = np.transpose([levels, 255 * np.greater(levels, 127), LEVELS, levels])
    np.testing.assert_allclose(found, expected, atol=5)


@tries(30)
@given(st.sampled_from(list(FOLDER)), SCARS)
def test_scarred_folders(tmp_path, name, scars):
    with cleanly():
        check_folder(tmp_path, {name: scarred(FOLDER[name], scars)})


# LoRAs

LORA = {
    "to_q.lora_up.weight": np.ones((4, 2)),
    "to_q.lora_down.weight": np.ones((2, 6)),
    "to_q.alpha": np.array(2.0),
    "to_q.diff_b": np.ones(4),
    "to_k.diff": np.ones((4, 6)),
}


def lora_bytes(content):
    """What safetensors cannot hold is left out."""
    held = {
        name: torch.from_numpy(each.copy())
        for name, each in content.items()
        if isinstance(each, np.ndarray) and each.dtype.str[:2] in ("<f", "<i", "<c", "|u", "|b") and each.itemsize < 16
    }
    return save(held)


def merged(path, strength=1.0):
    """Into weights that were all zero."""
    backbone = torch.nn.ModuleDict({name: torch.nn.Linear(6, 4) for name in ("to_q", "to_k")}).requires_grad_(False)
    lora = LoraFile(Lora(str(path), strength), backbone)
    for name, parameter in backbone.named_parameters():
        lora.merge_into(name, parameter.zero_())
    return {name: parameter.numpy() for name, parameter in backbone.named_parameters()}


def check_lora(path):
    assert all(np.isfinite(each).all() for each in merged(path).values())


@tries(15)
@given(st.integers(1, 8), st.floats(0.5, 16), st.floats(-2, 2))
def test_loras_read_back(tmp_path, rank, alpha, strength):
    up, down = (np.random.default_rng(rank).normal(size=shape) for shape in ((4, rank), (rank, 6)))
    content = LORA | {"to_q.lora_up.weight": up, "to_q.lora_down.weight": down, "to_q.alpha": np.array(alpha)}
    found = merged(written(tmp_path / "a.safetensors", lora_bytes(content)), strength)
    np.testing.assert_allclose(found["to_q.weight"], strength * alpha / rank * up @ down, atol=1e-4)
    np.testing.assert_allclose([*found["to_q.bias"], *found["to_k.weight"].flat], strength, atol=1e-6)


@tries(60)
@given(faults_in(LORA), st.just([]) | SCARS)
def test_damaged_loras(tmp_path, faults, scars):
    path = written(tmp_path / "a.safetensors", scarred(lora_bytes(damaged(LORA, faults)), scars))
    with cleanly():
        check_lora(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LORA | {"to_k.diff": np.full((4, 6), np.nan)}, "to_k.diff must hold finite"),
        (LORA | {"to_q.lora_up.weight": np.full((4, 2), 1e300)}, "lora_up.weight must hold finite"),
        (LORA | {"to_q.diff_b": np.ones(4, np.complex64)}, "diff_b must hold finite"),
        (LORA | {"to_q.alpha": np.ones(2)}, "wrong shape"),
        (LORA | {"to_q.lora_up.weight": np.ones((4, 0)), "to_q.lora_down.weight": np.ones((0, 6))}, "wrong shape"),
        ({}, "no tensors"),
    ],
)
def test_a_lora_that_would_spoil_the_weights_is_refused(tmp_path, content, cause):
    with cleanly(cause):
        check_lora(written(tmp_path / "a.safetensors", lora_bytes(content)))
