import dataclasses

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from shotwright_stage.conditions_file import read_conditions, write_conditions
from shotwright_stage.conform import Size
from shotwright_stage.depth_file import read_depth
from shotwright_stage.errors import InputError
from shotwright_stage.intrinsics_file import read_intrinsics
from shotwright_stage.photo_file import read_photo
from tests import room

PHOTO, DEPTH = room.trace(room.pose())
SIZE = Size.of(PHOTO)


def test_a_photo_is_read_upright_with_its_lens(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "p.png", exif=exif)
    photo = read_photo(tmp_path / "p.png")
    np.testing.assert_array_equal(photo.pixels, PHOTO)
    assert photo.focal_mm == 26


def test_the_lens_follows_from_the_sensors_density(tmp_path):
    exif, name = Image.Exif(), ExifTags.Base
    half_frame = {name.FocalLength: 25.0, name.FocalPlaneXResolution: 480 / 1.8, name.FocalPlaneResolutionUnit: 3}
    exif.get_ifd(ExifTags.IFD.Exif).update(half_frame)
    Image.fromarray(PHOTO).save(tmp_path / "p.jpg", exif=exif)
    assert read_photo(tmp_path / "p.jpg").focal_mm == pytest.approx(50, rel=1e-3)


@pytest.mark.parametrize("kind", ["alpha", "profile", "16-bit grey", "palette"])
def test_other_kinds_of_photo_read_as_their_clean_twin(tmp_path, kind):
    image, options = Image.fromarray(PHOTO), {}
    if kind == "alpha":
        image = image.convert("RGBA")
    elif kind == "profile":
        options["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    elif kind == "palette":
        image = image.quantize(256)
    twin = np.asarray(image.convert("RGB"))
    if kind == "16-bit grey":
        image, twin = Image.fromarray(PHOTO[..., 1].astype(np.uint16) * 257), PHOTO[..., [1, 1, 1]]
    image.save(tmp_path / "p.png", **options)
    np.testing.assert_array_equal(read_photo(tmp_path / "p.png").pixels, twin)


def test_depth_reads_the_same_from_millimetres_and_metres(tmp_path):
    metres = DEPTH.astype(np.float64)
    metres[0, :3] = np.nan, np.inf, -1
    np.save(tmp_path / "d.npy", metres[..., None])
    millimetres = np.round(DEPTH * 1000).astype(np.uint16)
    millimetres[0, :3] = 0
    Image.fromarray(millimetres).save(tmp_path / "d.png")
    np.testing.assert_allclose(read_depth(tmp_path / "d.npy", SIZE), read_depth(tmp_path / "d.png", SIZE), atol=6e-4)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("d.png", PHOTO[..., 0], "not 16-bit"),
        ("d.npy", DEPTH.T, "same framing"),
        ("d.npy", DEPTH * 0, "holds no depth"),
        ("d.npy", DEPTH.astype(np.uint16), "may be millimetres"),
        ("d.npy", np.array([{}]), "cannot be read as depth"),
    ],
)
def test_unusable_depth_is_refused_by_cause(tmp_path, name, array, cause):
    Image.fromarray(array).save(tmp_path / name) if name.endswith("png") else np.save(tmp_path / name, array)
    with pytest.raises(InputError, match=cause):
        read_depth(tmp_path / name, SIZE)


@pytest.mark.parametrize(
    "text",
    [
        "420 0 240\n0 420 160\n0 0 1",
        "420,0,240\r\n0,420,160\r\n0,0,1\r\n\r\n",
        "# K\n[[4.2e2, 0, 240], [0, 420, 160], [0, 0, 1]]",
        '"420";"0";"240"\n0;420;160\n0;0;1',
        "sep=;\r\n420,0;0;240,00\r\n0;4,2E+02;160\r\n0;0;1\r\n;;\r\n",
        '# caméra\n"420,0",0,"240,00"\n0,420,160\n0,0,1',
        "420,0\t0\t240\r\n0\t420\t160\r\n0\t0\t1\r\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_intrinsics_read_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "K.txt").write_text(text, encoding)
    np.testing.assert_array_equal(read_intrinsics(tmp_path / "K.txt", SIZE), room.K)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("420,5,0,240,0,420,5,160,0,0,1", "11 numbers"),
        ("1,200 0 240 0 1,200 160 0 0 1", "in pixels"),
        ("420 0 0 0 420 0 240 160 1", "transposed"),
        ("0.9 0 0.5 0 1.3 0.5 0 0 1", "in pixels"),
        ("1680 0 960 0 1680 640 0 0 1", "Scale the intrinsics"),
        ("nan 0 240 0 420 160 0 0 1", "finite"),
    ],
)
def test_unusable_intrinsics_are_refused_by_cause(tmp_path, text, cause):
    (tmp_path / "K.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_intrinsics(tmp_path / "K.txt", SIZE)


def conditions_arrays():
    random = np.random.default_rng(0)
    render = random.integers(0, 256, (5, 32, 48, 3), dtype=np.uint8)
    holes = (random.random((5, 32, 48)) > 0.5) * np.uint8(255)
    return {"image": render[0], "render": render, "hole_mask": holes, "K": room.K, "w2c": np.tile(np.eye(4), (5, 1, 1))}


@pytest.mark.parametrize(
    "restyle", [lambda mask: mask, lambda mask: mask > 0, lambda mask: mask / 255, np.asfortranarray]
)
def test_conditions_survive_a_round_trip(tmp_path, restyle):
    arrays = conditions_arrays()
    np.savez_compressed(tmp_path / "in.npz", **arrays | {"hole_mask": restyle(arrays["hole_mask"])})
    write_conditions(read_conditions(tmp_path / "in.npz"), tmp_path / "out.npz")
    written = np.load(tmp_path / "out.npz")
    for name, array in arrays.items():
        np.testing.assert_array_equal(written[name], np.broadcast_to(array, written[name].shape))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"render": np.zeros((4, 32, 48, 3), np.uint8)}, "one frame for each"),
        ({"hole_mask": np.zeros((5, 32, 40), np.uint8)}, "hole_mask"),
        ({"w2c": np.tile(2 * np.eye(4), (5, 1, 1))}, "not a rotation"),
        ({"K": np.array([None])}, "allow_pickle"),
        ({"body": np.zeros(1)}, "its body is float64"),
        ({"format_version": 2}, "newer Shotwright"),
    ],
)
def test_unusable_conditions_are_refused_by_cause(tmp_path, change, cause):
    np.savez(tmp_path / "c.npz", **conditions_arrays() | change)
    with pytest.raises(InputError, match=cause):
        read_conditions(tmp_path / "c.npz")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    np.savez(tmp_path / "c.npz", **conditions_arrays())
    before, conditions = (tmp_path / "c.npz").read_bytes(), read_conditions(tmp_path / "c.npz")

    def interrupted():
        yield next(conditions.frames())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_conditions(dataclasses.replace(conditions, frames=interrupted), tmp_path / "c.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
