"""What is saved with the user, and not with a file."""

import bpy
from bpy.props import StringProperty

from shotwright_protocol.address import DEFAULT_PORT


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    address: StringProperty(
        name="Server",
        description="Where `shotwright serve` listens, or the pairing string that it printed",
        default=f"127.0.0.1:{DEFAULT_PORT}",
    )

    backend: StringProperty(
        name="Backend",
        description="The `shotwright` program, for starting a server on this machine. If empty, the one on the PATH",
        subtype="FILE_PATH",
    )

    smplx_folder: StringProperty(
        name="SMPL-X Folder",
        description="Where your SMPLX_NEUTRAL.npz and its kin are. If empty, new characters get the open body",
        subtype="DIR_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        for name in ("address", "backend", "smplx_folder"):
            self.layout.prop(self, name)


def preferences() -> Preferences:
    return bpy.context.preferences.addons[__package__].preferences


CLASSES = (Preferences,)


def register() -> None:
    if __package__ not in (addons := bpy.context.preferences.addons):  # `blender --addons` gives it no preferences.
        addons.new().module = __package__


def unregister() -> None:
    """Blender removes them."""
