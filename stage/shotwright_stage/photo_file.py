import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from .colour import to_linear, to_rec_709, to_srgb
from .conform import Size
from .errors import InputError, reading
from .exr_file import Exr, is_exr
from .limits import MAX_PHOTO_PIXELS, BoundedFile, check_size
from .quiet import quietly

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_EXIF_UNIT = {2: 25.4, 3: 10.0}
_APPLE_PANORAMA = 6
_HDR_CURVES, _UNSPECIFIED = (16, 18), 2  # ITU-T H.273's codes


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # [H,W,3] uint8, upright, sRGB
    full_size: Size  # upright, before any shrinking
    focal_mm: float | None  # on a full-frame camera, from EXIF
    depth: np.ndarray | None = None  # a render's own pass, at the full size
    is_panorama: bool = False


def read_photo(path: Path, max_pixels: int | None = None) -> Photo:
    """The photo as a viewer shows it, shrunk if it has more than `max_pixels`."""
    with reading(path, "a photo (JPEG, PNG, WebP, TIFF, HEIC or EXR)"):
        if is_exr(path):
            image = Image.fromarray((render := Exr(path)).picture())
            return Photo(_shown(image, max_pixels), Size(*image.size), None, render.depth_pass())
        with open_image(path) as stored:
            focal_mm, is_panorama = _focal_mm(stored), _is_panorama(stored)
            ImageOps.exif_transpose(stored, in_place=True)
            return Photo(_shown(stored, max_pixels), Size(*stored.size), focal_mm, None, is_panorama)


def read_mask(path: Path, photo_size: Size) -> np.ndarray:
    """True where it is opaque, if any of it is not, or else where it is light. It may have any size."""
    with reading(path, "a mask (a picture, white on the object)"), open_image(path) as stored:
        ImageOps.exif_transpose(stored, in_place=True)
        levels = np.asarray(stored.convert("RGBA").getchannel("A")) if stored.has_transparency_data else None
        if levels is None or levels.min() == levels.max():
            levels = np.asarray(stored if stored.mode.startswith("I") else stored.convert("L"))
    if abs(levels.shape[1] * photo_size.height / (len(levels) * photo_size.width) - 1) > 0.02:
        raise InputError(f"{path.name} is {Size.of(levels)}, which is not the shape of the {photo_size} photo.")
    if levels.max() <= 0:
        raise InputError(f"{path.name} is all black. Paint the object white.")
    return levels > levels.max() / 2


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    import pillow_heif  # Only what reads pictures should wait for it to load.

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    with warnings.catch_warnings(), BoundedFile(path) as file:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our limit follows.
        # Of damaged tags that it skips, and of a palette's transparency, which we take separately.
        warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
        with Image.open(file, formats=("JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF", "HEIF", "GIF")) as image:
            check_size(path.name, *image.size, MAX_PHOTO_PIXELS)
            with quietly() if image.format == "TIFF" else nullcontext():
                yield image


def encode_png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def decode_png(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def _shown(stored: Image.Image, max_pixels: int | None) -> np.ndarray:
    """Colours are converted after shrinking, which for a large photo is most of the time saved."""
    scale, image = min(math.sqrt((max_pixels or math.inf) / (stored.width * stored.height)), 1), stored
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("its pixels are floating point. Export it with 8 or 16 bits, or as EXR.")
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    size = round(image.width * scale), round(image.height * scale)
    if image.mode == "RGBA" and image.getchannel("A").getextrema() == (255, 255):
        image = image.convert("RGB")  # Pillow shrinks the two differently.
    image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    colours = _in_srgb(image, stored.info)
    if image.mode == "RGBA":
        colours = Image.composite(colours, Image.new("RGB", size, "white"), image.getchannel("A"))
    return np.asarray(colours)


def _in_srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    codes = info.get("nclx_profile", {})  # HEIC's other way to name a colour space
    if codes.get("transfer_characteristics") in _HDR_CURVES:
        raise ValueError("it is HDR (PQ or HLG). Export it as SDR.")
    if profile := info.get("icc_profile"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
            transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        except (OSError, ImageCms.PyCMSError) as error:
            raise ValueError("its ICC profile is damaged. Save it again, in sRGB.") from error
        return transform.apply(image.convert(mode))
    if codes.get("color_primaries", 1) > _UNSPECIFIED:
        primaries = [
            codes[f"color_primary_{name}_{axis}"] for name in ("red", "green", "blue", "white") for axis in "xy"
        ]
        return Image.fromarray(to_srgb(to_rec_709(to_linear(np.asarray(image.convert("RGB"))), primaries)))
    return image.convert("RGB")


def _is_panorama(image: Image.Image) -> bool:
    """As Android and 360-degree cameras say in XMP, and iPhones in EXIF."""
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    is_curved = re.search(rb"ProjectionType\W+(equirectangular|cylindrical)", image.info.get("xmp") or b"")
    return bool(is_curved) or tags.get(ExifTags.Base.CustomRendered) == _APPLE_PANORAMA


def _focal_mm(image: Image.Image) -> float | None:
    tags, name = image.getexif().get_ifd(ExifTags.IFD.Exif), ExifTags.Base
    focal = float(tags.get(name.FocalLengthIn35mmFilm, 0))
    if not focal > 0:
        # Many cameras give only the true focal length and the sensor's pixel density.
        unit = _MM_PER_EXIF_UNIT.get(tags.get(name.FocalPlaneResolutionUnit, 2), math.inf)
        focal_px = float(tags.get(name.FocalLength, 0)) * float(tags.get(name.FocalPlaneXResolution, 0)) / unit
        recorded = tags.get(name.ExifImageWidth, image.width), tags.get(name.ExifImageHeight, image.height)
        focal = focal_px * FULL_FRAME_DIAGONAL_MM / max(math.hypot(*recorded), 1)
    return focal if 4 <= focal <= 3000 else None
