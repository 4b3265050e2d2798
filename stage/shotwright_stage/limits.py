"""The largest inputs that are accepted; docs/files.md states them."""

from .errors import InputError

MAX_PHOTO_PIXELS = 160_000_000
MAX_RASTER_PIXELS = 4096 * 4096
MAX_CLIP_PIXELS = 8192 * 4320
MAX_VIDEO_PIXELS = 2048 * 2048
MIN_SIDE = 16
MAX_FRAMES = 1601
MAX_ASPECT = 8
MAX_TEXT_BYTES = 65_536
MAX_DESIGN_BYTES = 4 << 20
MAX_ARRAY_FILE_BYTES = 1 << 30
MAX_MOTION_FRAMES = 100_000
MAX_KEYED_FRAMES = 25_000
MAX_BONES = 2000
MAX_OBJECTS = 32
MAX_HANDLES = 128
MAX_TRACKS = 5000


def check_size(what: str, width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise InputError(f"{what} is {width}x{height}, over the limit of {max_pixels / 1e6:.1f} megapixels. Shrink it.")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{what} is {width}x{height}; each side needs at least {MIN_SIDE} pixels.")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise InputError(f"{what} is {width}x{height}, more than {MAX_ASPECT} to 1. Crop it.")


def check_frame_count(count: int) -> None:
    if not 1 <= count <= MAX_FRAMES:
        raise InputError(f"The shot has {count} frames at 16 fps; it needs 1 to {MAX_FRAMES} (100 seconds).")
