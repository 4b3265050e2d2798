"""What surrounds the steps: sending, keeping, previews, qualities and running out of memory."""

import json
import threading

import av
import msgspec
import numpy as np
import pytest
import skimage.data
import torch

from bench.rasteriser import orbit
from bench.working_memory import peaks
from shotwright_backend.engines.uni3c import engine
from shotwright_backend.engines.wan.glimpses import RoughDecoder
from shotwright_backend.failures import explain
from shotwright_protocol.arrays import Array, from_jpeg
from shotwright_protocol.client import Client
from shotwright_protocol.connection import Connection
from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Delivery, Lora, Settings
from shotwright_stage.conform import Size
from tests.jobs import noise_shot, run


def shoot(address, videos=None, digest="", watch=lambda progress: None, container="npy", count=5, **settings):
    arrays, frames = noise_shot(count)
    with Client(address, watch, wants_pictures=True) as client:
        request = "uni3c", arrays, videos or (lambda wanted: frames), False, Settings(**{"steps": 2} | settings)
        result = run(client, *request, Delivery(container), digest=digest)
    return np.load(result) if container == "npy" else result


def test_a_new_seed_or_prompt_draws_and_sends_nothing_and_gives_the_same_as_afresh(server):
    first = shoot(server.address, digest="one")
    again = shoot(server.address, lambda wanted: pytest.fail("It was drawn again."), "one", seed=5, prompt="a dog")
    assert "from kept conditions" in server.log().split("accepted")[-1]
    np.testing.assert_array_equal(again, shoot(server.address, seed=5, prompt="a dog"))
    assert np.abs(again - first).mean() > 0.01


def test_only_new_conditions_and_new_words_are_encoded(tiny_models):
    loaded, calls = engine.Uni3CEngine.load(engine.Models(str(tiny_models[1]), str(tiny_models[3])), "cpu"), []
    loaded.encoders._networks.text.register_forward_hook(lambda *unused: calls.append("text"))
    loaded.denoiser.controller.controlnet_mask_embedding.register_forward_hook(lambda *unused: calls.append("shot"))
    conditions = orbit(Size(48, 32), 5).conditions()
    for key, prompt in (("a", "one"), ("a", "one"), ("a", "two"), ("b", "one"), ("", "one"), ("", "one")):
        keyed = engine.Conditions(**vars(conditions) | {"key": key})
        list(loaded.generate(keyed, Settings(prompt, steps=1, guidance=1), Reporter(lambda progress: None)))
    assert calls == ["text", "shot", "text", "shot", "shot", "shot"]


def test_the_digest_changes_with_whatever_changes_the_frames():
    shots = [orbit(Size(48, 32), frames) for frames in (5, 5, 9, 5)]
    object.__setattr__(shots[3].scenery, "with_people", True)
    same, again, longer, with_black_holes = (shot.conditions().digest() for shot in shots)
    assert same == again
    assert len({same, longer, with_black_holes}) == 3


def test_a_job_starts_before_its_frames_have_come_and_gives_way_to_a_whole_one(server):
    frames, others = noise_shot(41)[1], []
    expected = shoot(server.address, count=41)

    def trickle(wanted):
        yield from frames[:33]
        # Only a job that has started can wait for frames, and this one can be served only if that is stopped.
        (folder,) = server.state.glob("jobs/[0-9a-f]*/inputs")
        server.wait_for(lambda: list(folder.glob(".*")))
        other = threading.Thread(target=lambda: others.append(shoot(server.address)))
        other.start()
        other.join(100)
        yield from frames[33:]

    np.testing.assert_array_equal(shoot(server.address, trickle, count=41), expected)
    assert len(others) == 1


def test_rough_frames_come_while_sampling(server):
    heard = []
    shoot(server.address, watch=lambda progress: heard.extend(progress.pictures), count=9, steps=40)
    assert {(each.frame, from_jpeg(each.jpeg).shape) for each in heard} >= {(frame, (4, 6, 3)) for frame in (0, 4, 8)}


def test_rough_frames_have_the_pictures_colours():
    random = torch.Generator().manual_seed(0)
    colours, mixing = torch.rand(1, 3, 2, 8, 12, generator=random) * 2 - 1, torch.randn(16, 3, generator=random)
    latents = torch.einsum("oc,bcfhw->bofhw", mixing, colours) + 0.3
    rough = RoughDecoder(colours[:, :, :1].repeat_interleave(8, 3).repeat_interleave(8, 4), latents[:, :, :1])
    np.testing.assert_allclose(rough(latents), (colours[0].movedim(0, -1) + 1) * 127.5, atol=1)


def test_lossy_settings_change_the_take_and_are_recorded_in_it(server, tiny_lora):
    def record(**settings):
        with av.open(shoot(server.address, container="mp4", **settings)) as container:
            return json.loads(container.metadata["description"])

    exact = shoot(server.address)
    assert record() == {
        "quality": "exact",
        "lossy": [],
        "seed": 1024,
        "models": ["Wan2.1-I2V-tiny", "Uni3C-tiny"],
        "loras": {},
    }
    assert record(quality="draft", slow_link=True)["lossy"] == ["4-step LoRA", "no guidance", "FP8", "JPEG conditions"]
    assert np.abs(shoot(server.address, loras=(Lora(str(tiny_lora)),)) - exact).mean() > 1e-3
    np.testing.assert_array_equal(shoot(server.address), exact)  # Nothing of them stays in the weights.


def test_a_slow_link_sends_a_detailed_shot_in_under_15_mb_with_exact_masks(own_server, monkeypatch):
    conditions, sent, send = orbit(Size(768, 480), 81).conditions(), [], Connection.send

    def counting(self, request):
        sent.append(request)
        return send(self, request)

    monkeypatch.setattr(Connection, "send", counting)
    arrays = conditions.arrays()
    arrays["noise"] = arrays.pop("depth")  # Given the depth, previs would ask for no frames. This weighs as much.
    with Client(own_server.address) as client:
        run(client, "previs", arrays, conditions.videos, False, Settings(slow_link=True), Delivery(frames=1))
    frames = [frame for request in sent for frame in getattr(request, "frames", ())]
    assert sum(len(msgspec.msgpack.encode(request)) for request in sent) < 15e6
    for packed, (render, holes) in zip(frames, conditions.frames(), strict=True):
        np.testing.assert_array_equal(packed["hole_mask"].unpack(), holes)
        assert np.abs(packed["render"].unpack().astype(int) - render).mean() < 3


def test_a_jpeg_of_another_shape_is_refused_unread():
    squeezed = Array.squeeze(skimage.data.astronaut(), 50_000)
    assert len(squeezed.data) <= 50_000
    for damaged in (Array("uint8", (16, 16, 3), squeezed.data, True), Array("uint8", squeezed.shape, b"junk", True)):
        with pytest.raises(ProtocolError, match="not a JPEG"):
            damaged.unpack()


def test_running_out_of_memory_fails_that_job_only(tiny_models, monkeypatch):
    monkeypatch.setenv("SHOTWRIGHT_GPU_GB", "0")
    loaded = engine.Uni3CEngine.load(engine.Models(str(tiny_models[1]), str(tiny_models[3])), "cpu")

    def generated():
        conditions, silent = orbit(Size(48, 32), 5).conditions(), Reporter(lambda progress: None)
        return list(loaded.generate(conditions, Settings(steps=1), silent))

    def fail(*unused):
        raise torch.OutOfMemoryError

    expected, hook = generated(), loaded.denoiser.backbone.blocks[2].register_forward_hook(fail)
    with pytest.raises(torch.OutOfMemoryError) as failure:
        generated()
    assert "480p" in explain(failure.value)[1]
    hook.remove()
    np.testing.assert_array_equal(generated(), expected)


def test_a_full_size_draft_fits_the_room_that_its_plan_leaves():
    stages, room = peaks(Size(768, 480), passes=1, fp8=True)
    assert 0.7 * room < max(stages.values()) < room < 8e9
