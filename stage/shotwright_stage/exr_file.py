"""The picture and the depth pass of an OpenEXR file, as Blender and other renderers name them."""

from pathlib import Path
from typing import Any

import numpy as np

from .colour import REC_709, to_rec_709, to_srgb
from .limits import MAX_EXR_VALUES, MAX_PHOTO_PIXELS, check_size
from .quiet import quietly

_MAGIC = b"v/1\x01"
_ACES_WHITE = 0.32168, 0.33767
_PRIMARIES = {  # by colorInteropID, which Blender 5 writes
    "lin_rec709_scene": REC_709,
    "lin_rec709_display": REC_709,
    "lin_rec2020_scene": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *REC_709[6:]),
    "lin_ap1_scene": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *_ACES_WHITE),
    "lin_ap0_scene": (0.7347, 0.2653, 0, 1, 0.0001, -0.077, *_ACES_WHITE),
}
_NOTHING_THERE = 65_000  # metres. Blender writes 1e10, which half floats hold as their largest or as infinity.
_SKY = 4  # times as far as the farthest surface


def is_exr(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


class Exr:
    """For use while `reading` the file."""

    def __init__(self, path: Path) -> None:
        import OpenEXR  # Blender has its own build of the library, and ours must stay out of its process.

        with path.open("rb") as file, quietly():
            headers = [part.header for part in OpenEXR.File(file, header_only=True).parts]
            self._header: dict[str, Any] = dict(headers[0])
            self._check(path.name, headers)
            file.seek(0)
            parts = OpenEXR.File(file, separate_channels=True).parts
        if len(parts) != len(headers):
            raise ValueError("it is damaged or cut short.")
        self._planes = {name: channel.pixels for part in parts for name, channel in part.channels.items()}

    def picture(self) -> np.ndarray:
        """[H,W,4] uint8: sRGB, and straight alpha."""
        layer = self._only("picture", [name[:-1] for name in self._planes if _is_of(name, "R", "Combined", "Image")])
        names = [f"{layer}{each}" for each in "RGB"] if layer is not None else ["Y"] * 3
        if not set(names) <= set(self._planes):
            raise ValueError(f"it holds no picture, only {', '.join(list(self._planes)[:4])}.")
        alpha = np.nan_to_num(self._planes.get(f"{layer or ''}A", np.ones_like(self._planes[names[0]]))).clip(0, 1)
        picture, primaries = np.empty((*alpha.shape, 4), np.uint8), self._primaries()
        for rows in (np.s_[top : top + 64] for top in range(0, len(alpha), 64)):  # to stay in the cache
            cover = alpha[rows, :, None].astype(np.float32)
            light = np.nan_to_num(np.dstack([self._planes[name][rows] for name in names])) / np.maximum(cover, 1e-4)
            picture[rows] = np.dstack([to_srgb(to_rec_709(light, primaries)), cover * 255 + 0.5])
        return picture

    def depth_pass(self) -> np.ndarray | None:
        """Where the render shows no surface, the sky is put well behind all that it does show."""
        found = [name for name in self._planes if name == "Z" or name.lower().split(".")[-2:-1] == ["depth"]]
        layer = self._only("depth pass", [name.rpartition(".")[0] for name in found])
        return None if layer is None else _with_sky(self._planes[max(found)])

    def depth(self) -> np.ndarray:
        """Of a file that is given as depth. The compositor saves one as a grey picture."""
        if (depth := self.depth_pass()) is not None:
            return depth
        first, *others = [plane for name, plane in self._planes.items() if name.split(".")[-1] != "A"]
        if not all(np.array_equal(first, each, equal_nan=True) for each in others):
            raise ValueError("it has no depth pass. Enable Z in the view layer's passes, and save OpenEXR MultiLayer.")
        return _with_sky(first)

    def _primaries(self) -> tuple[float, ...]:
        space = self._header.get("colorInteropID", "")
        if space not in (*_PRIMARIES, "", "unknown") and "chromaticities" not in self._header:
            raise ValueError(f"its colour space is {space}. Save it in Linear Rec.709.")
        return _PRIMARIES.get(space) or self._header.get("chromaticities", REC_709)

    @staticmethod
    def _only(what: str, layers: list[str]) -> str | None:
        # Beside the view layers, Blender saves the compositor's result, which is the finished picture.
        layers = sorted({each for each in layers if each.startswith("Composite.")} or set(layers))
        if len(layers) > 1:
            raise ValueError(f"it has a {what} for each of {len(layers)} view layers. Save one.")
        return layers[0] if layers else None

    @staticmethod
    def _check(name: str, headers: list[dict[str, Any]]) -> None:
        values = 0
        for header in headers:
            (left, top), (right, bottom) = np.array(header["dataWindow"]).tolist()
            check_size(name, right - left + 1, bottom - top + 1, MAX_PHOTO_PIXELS)
            values += (right - left + 1) * (bottom - top + 1) * len(header["channels"])
            if not np.array_equal(header["dataWindow"], headers[0]["displayWindow"]):
                raise ValueError("its pixels do not fill its frame. Save it with no overscan or autocrop.")
            if "deep" in header["type"].name or any(each.xSampling != 1 for each in header["channels"]):
                raise ValueError("it is deep, or has subsampled colour. Save it as flat RGB.")
        if values > MAX_EXR_VALUES:
            raise ValueError("its passes hold too much. Save only Combined and Depth.")


def _is_of(name: str, channel: str, *passes: str) -> bool:
    *layers, own = name.split(".")
    return own == channel and (not layers or layers[-1] in passes)


def _with_sky(plane: np.ndarray) -> np.ndarray:
    depth = plane.astype(np.float32)
    sky, solid = depth >= _NOTHING_THERE, depth < _NOTHING_THERE
    return np.where(sky, _SKY * depth.max(where=solid, initial=0), depth)
