"""Photos as people really save them give the set of their clean twin, or a message that names the cause."""

import numpy as np
import OpenEXR
import pillow_heif
import pytest
from hypothesis import given
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from shotwright_stage.colour import to_linear
from shotwright_stage.conform import Size
from shotwright_stage.depth_file import read_depth
from shotwright_stage.errors import InputError
from shotwright_stage.photo_file import read_photo
from shotwright_stage.survey import survey_photo
from tests import room
from tests.damage import SCARS, cleanly, scarred, tries, written

pillow_heif.register_heif_opener()

PHOTO, DEPTH = room.trace(room.pose())
IMAGE, LIGHT = Image.fromarray(PHOTO), to_linear(PHOTO)
LOSSLESS_HEIC = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
# As Apple and the Academy publish them, from linear sRGB.
TO_P3 = np.array([[0.8225, 0.1774, 0], [0.0332, 0.9669, 0], [0.0171, 0.0724, 0.9108]])
TO_ACESCG = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0134], [0.0206, 0.1096, 0.8698]])


def exif(orientation=1, **tags):
    made = Image.Exif()
    made[ExifTags.Base.Orientation] = orientation
    made.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    return made.tobytes()


def save_exr(path, planes, **header):
    channels = {name: np.ascontiguousarray(plane) for name, plane in planes.items()}
    with path.open("wb") as file:
        OpenEXR.File(header, channels).write(file)
    return path


def rgb(light, layer="", dtype=np.float16):
    return {layer + name: light[..., at].astype(dtype) for at, name in enumerate("RGB")}


def in_p3(path):
    light = LIGHT @ TO_P3.T
    encoded = np.round(255 * (1.055 * light ** (1 / 2.4) - 0.055)).astype(np.uint8)
    Image.fromarray(encoded).save(path, color_primaries=12, transfer_characteristics=13, **LOSSLESS_HEIC)


SIDEWAYS = Image.fromarray(np.rot90(PHOTO))
TWINS = {
    "turned.webp": lambda path: SIDEWAYS.save(path, lossless=True, exif=exif(6)),
    "turned.tif": lambda path: SIDEWAYS.save(path, tiffinfo={ExifTags.Base.Orientation: 6}, compression="tiff_lzw"),
    "mirrored.png": lambda path: Image.fromarray(PHOTO[:, ::-1]).save(path, exif=exif(2)),
    "turned.HEIC": lambda path: SIDEWAYS.save(path, exif=exif(6), **LOSSLESS_HEIC),
    "wide gamut.heic": in_p3,
    "ten bits.heic": lambda path: pillow_heif.from_bytes(
        "RGB;16", IMAGE.size, (PHOTO.astype("<u2") * 257).tobytes()
    ).save(path, **LOSSLESS_HEIC),
    "ink.tif": lambda path: IMAGE.convert("CMYK").save(path),
    "really a png.jpg": lambda path: IMAGE.save(path, "PNG"),
    "half.exr": lambda path: save_exr(path, rgb(LIGHT)),
    "aces.exr": lambda path: save_exr(path, rgb(LIGHT @ TO_ACESCG.T), colorInteropID="lin_ap1_scene"),
    "layers.exr": lambda path: save_exr(path, rgb(LIGHT, "View.Layer.Combined.") | rgb(LIGHT / 2, "View.Layer.Emit.")),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_photo_reads_as_its_clean_twin(tmp_path, name):
    TWINS[name](path := tmp_path / f"写真 {name}")
    rounding = 2 if "gamut" in name else 1 if "bits" in name else 0  # of the wider space, and of ten bits
    assert np.abs(read_photo(path).pixels.astype(int) - PHOTO).max() <= rounding


def test_a_profile_is_applied_and_a_damaged_one_named(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = b"br"
    Image.fromarray(PHOTO[..., ::-1]).save(tmp_path / "swapped.png", icc_profile=bytes(profile))
    assert np.abs(read_photo(tmp_path / "swapped.png").pixels.astype(int) - PHOTO).max() <= 1
    IMAGE.save(tmp_path / "damaged.png", icc_profile=bytes(profile[:100]))
    with pytest.raises(InputError, match="ICC profile is damaged"):
        read_photo(tmp_path / "damaged.png")


def test_premultiplied_and_straight_alpha_agree(tmp_path):
    alpha = np.broadcast_to(np.linspace(0, 255, room.WIDTH).round(), DEPTH.shape)
    Image.fromarray(np.dstack([PHOTO, alpha]).astype(np.uint8)).save(tmp_path / "a.png")
    cover = (alpha / 255).astype(np.float32)
    save_exr(tmp_path / "a.exr", rgb(LIGHT * cover[..., None], dtype=np.float32) | {"A": cover})
    np.testing.assert_array_equal(read_photo(tmp_path / "a.exr").pixels, shown := read_photo(tmp_path / "a.png").pixels)
    assert (shown[:, 0] == 255).all()


def test_a_large_photo_shrinks_alike_with_or_without_alpha(tmp_path):
    for mode in ("RGB", "RGBA"):
        IMAGE.convert(mode).save(tmp_path / f"{mode}.png")
    plain, opaque = (read_photo(tmp_path / f"{mode}.png", max_pixels=60 * 40) for mode in ("RGB", "RGBA"))
    np.testing.assert_array_equal(plain.pixels, opaque.pixels)
    assert (Size.of(plain.pixels), plain.full_size) == ((60, 40), IMAGE.size)


def surveyed(photo, depth=None, focal_mm=None):
    return survey_photo(photo, depth, None, focal_mm, "auto", False, estimator=None).photo_set


def test_a_render_brings_its_depth_pass_and_keeps_its_sky(tmp_path):
    depth = DEPTH.copy()
    depth[:20] = 1e10
    photo_set = surveyed(save_exr(tmp_path / "r.exr", rgb(LIGHT, "ViewLayer.Combined.") | {"ViewLayer.Depth.Z": depth}))
    np.testing.assert_array_equal(photo_set.depth[20:], DEPTH[20:])
    assert (photo_set.depth[:20] > 2 * DEPTH.max()).all()


@pytest.mark.parametrize("channels", ["Z", "V", "RGB", "tiff"])
def test_depth_alone_reads_as_compositors_save_it(tmp_path, channels):
    if channels == "tiff":
        Image.fromarray(DEPTH).save(path := tmp_path / "d.tif")
    else:
        path = save_exr(tmp_path / "d.exr", dict.fromkeys(channels, DEPTH) | {"A": np.ones_like(DEPTH)})
    np.testing.assert_array_equal(read_depth(path, Size.of(PHOTO)), DEPTH)


def photo_sphere(path):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", '<rdf:Description GPano:ProjectionType="equirectangular"/>')
    IMAGE.save(path, pnginfo=notes)


REFUSED = {
    "sphere.png": (photo_sphere, "stitched panorama"),
    "iphone.jpg": (lambda path: IMAGE.save(path, exif=exif(CustomRendered=6)), "stitched panorama"),
    "strip.jpg": (lambda path: IMAGE.resize((900, 100)).save(path), "more than 8 to 1"),
    "tiny.png": (lambda path: IMAGE.resize((12, 8)).save(path), "at least 16 pixels"),
    "hdr.heic": (lambda path: IMAGE.save(path, color_primaries=9, transfer_characteristics=16), "HDR"),
    "log.exr": (lambda path: save_exr(path, rgb(LIGHT), colorInteropID="acescct_ap1_scene"), "acescct"),
    "depth.exr": (lambda path: save_exr(path, {"Z": DEPTH}), "holds no picture"),
    "two.exr": (lambda path: save_exr(path, rgb(LIGHT, "A.Combined.") | rgb(LIGHT, "B.Combined.")), "2 view layers"),
    "cut.exr": (lambda path: path.write_bytes(save_exr(path, rgb(LIGHT)).read_bytes()[:-999]), "cut short"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_a_set_is_refused_by_cause(tmp_path, capfd, name):
    save, cause = REFUSED[name]
    save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        surveyed(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_a_picture_is_not_taken_for_depth(tmp_path):
    with pytest.raises(InputError, match="no depth pass"):
        read_depth(save_exr(tmp_path / "r.exr", rgb(LIGHT)), Size.of(PHOTO))


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    IMAGE.resize((64, 64)).save(folder / "a.heic")
    save_exr(folder / "a.exr", rgb(LIGHT[:16, :24]) | {"Z": DEPTH[:16, :24]})
    return [path.read_bytes() for path in folder.iterdir()]


@tries(60)
@given(scars=SCARS)
def test_scarred_heic_and_exr(tmp_path, small_files, scars):
    for data in small_files:
        with cleanly():
            assert read_photo(written(tmp_path / "a", scarred(data, scars))).pixels.dtype == np.uint8
