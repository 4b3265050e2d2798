import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotwright_stage.cameras import Cameras, first_model_camera, model_pivot
from shotwright_stage.conditions import Conditions, Figures, Frame
from shotwright_stage.conform import OVERLAP, window_spans
from shotwright_stage.moves.move import Move
from shotwright_stage.moves.path import cameras_for
from shotwright_stage.seams import anchor_colours
from shotwright_stage.windows import split
from tests import room


@given(st.integers(1, 1601))
def test_windows_cover_any_shot_with_the_same_overlap(count):
    spans = window_spans(count)
    assert (spans[0].start, spans[-1].stop) == (0, count)
    assert all(len(span) <= 81 and span.start % 4 == 0 for span in spans)
    assert max(map(len, spans)) - min(map(len, spans)) < 8
    assert all(before.stop - after.start == OVERLAP for before, after in itertools.pairwise(spans))


def numbered(count, side=16):
    moved = cameras_for(
        [Move.parse("orbit-left:170"), Move.parse("truck-left")], Cameras.still(room.K, count), 4, -np.eye(3)[1]
    )

    def pictures():
        return (np.full((side, side, 3), at % 256, np.uint8) for at in range(count))

    def frames():
        return (Frame(picture, picture[..., 0]) for picture in pictures())

    cameras = Cameras(moved.K, moved.w2c @ first_model_camera(4))
    return Conditions(next(pictures()), cameras, frames, figures=lambda: map(Figures, pictures(), pictures()))


def test_each_window_has_its_own_frames_and_the_same_move_in_a_world_of_its_own():
    whole = numbered(241)
    for span, window in split(whole):
        for _ in range(2):
            assert [frame.render[0, 0, 0] for frame in window.frames()] == list(span)
        assert [figures.hands[0, 0, 0] for figures in window.figures()] == list(span)
        assert model_pivot(window.cameras.w2c[0]) == pytest.approx(4)
        own, original = window.cameras, whole.cameras.take(np.array(span))
        np.testing.assert_allclose(
            own.relative_to(own.w2c[0]).w2c, original.relative_to(original.w2c[0]).w2c, atol=1e-9
        )


def test_memory_does_not_grow_with_the_shot():
    def peak(count):
        whole = numbered(count, side=128)
        tracemalloc.start()
        for _, window in split(whole):
            list(window.videos())
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(809) < 1.3 * peak(145)


def test_colour_drift_is_eased_out_after_the_seam_and_holes_do_not_count():
    photo = room.trace(room.pose())[0][::4, ::4]
    holes = np.zeros(photo.shape[:2], np.uint8)
    holes[:, :50] = 255
    true, references = photo / np.float32(255), [Frame(np.where(holes[..., None], 127, photo), holes)] * 81
    drift = np.clip(np.arange(81, dtype=np.float32) - 16, 0, None)[:, None, None, None] / 64
    frames = true * (1 - 0.15 * drift) + drift * np.float32((0.14, 0.05, 0))
    before = frames.copy()
    anchor_colours(frames, references, settled=OVERLAP)
    np.testing.assert_array_equal(frames[:OVERLAP], before[:OVERLAP])
    assert np.abs(frames[-9] - true).mean() < 0.005 < 0.03 < np.abs(before[-9] - true).mean()
    assert np.abs(np.diff(frames, axis=0)).max() < 0.005

    frames = before.copy()
    anchor_colours(frames, [Frame(photo, holes | 255)] * 81, settled=OVERLAP)
    np.testing.assert_array_equal(frames, before)
