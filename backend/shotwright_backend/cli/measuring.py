"""`shotwright measure`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

FIGURES = {
    "track_error_px": "Error px",
    "ate": "ATE",
    "rpe": "RPE",
    "rre": "RRE",
    "rot_err": "RotErr",
    "trans_err": "TransErr",
    "cam_mc": "CamMC",
    "obj_mc": "ObjMC",
}


def measure(
    video: Annotated[Path, Argument(metavar="VIDEO", help="A video at any rate, an .npy, or a folder of frames.")],
    conditions: Annotated[Path, Option(metavar="FILE.npz", help="Those that the take was made from.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, with each frame's figures.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the errors and the cameras' paths.")] = None,
) -> None:
    """Measure how closely a video follows its camera and tracks."""
    import msgspec

    from shotwright_stage.conditions_file import read_conditions
    from shotwright_stage.errors import InputError
    from shotwright_stage.video.uni3c_folder import read_uni3c_folder

    from ..measuring import measure_file
    from ..measuring.plot import write_plot

    if plot and (plot.suffix.lower() != ".png" or plot.is_dir()):
        raise InputError(f"Cannot write {plot}. The plot is a .png file.")
    design = read_uni3c_folder(conditions) if conditions.is_dir() else read_conditions(conditions)
    score = measure_file(video, design)
    if plot:
        write_plot(score, design.cameras, plot)
    if as_json:
        print(msgspec.json.encode(score).decode())
        return
    print(score)
    if known := [
        f"{label} {figure(value)}" for name, label in FIGURES.items() if (value := getattr(score, name)) is not None
    ]:
        print("  ".join(known))
    for seam in score.seams:
        print(
            f"Seam at frames {seam.first_frame}-{seam.last_frame}: "
            f"colour jumps {seam.colour_jump:.1f} levels (usually {seam.usual_colour_jump:.1f}), "
            f"motion {figure(seam.motion_jump_px)} px (usually {figure(seam.usual_motion_jump_px)})."
        )


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if value < 1 else f"{value:.2f}"
