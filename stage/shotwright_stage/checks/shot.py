from ..level import Level
from ..shot import Shot
from .camera import check_camera
from .finding import Finding
from .obstacles import Obstacles
from .people import check_people


def check_shot(shot: Shot, level: Level) -> list[Finding]:
    """In the order in which they start."""
    obstacles = Obstacles(shot)
    findings = check_camera(shot, level, obstacles) + check_people(shot, level, obstacles)
    return sorted(findings, key=lambda each: each.first)
