"""This process's place among those that `torchrun` or `serve --gpus` started. Alone, it imports no torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def is_follower() -> bool:
    return _in_team() and int(os.environ["RANK"]) > 0


def follow() -> None:
    """Until the first process is done."""
    from .engines.wan.team import join_team

    if team := join_team():
        team.follow()


@contextmanager
def leading() -> Iterator[None]:
    """The followers wait for this process, even if it turns out to need no model."""
    team = None
    if _in_team():
        from .engines.wan.team import join_team

        team = join_team()
    try:
        yield
    finally:
        if team:
            team.finish(for_good=True)


def team_is_broken() -> bool:
    if not _in_team():
        return False
    from .engines.wan.team import join_team

    return bool((team := join_team()) and team.is_broken)


def team_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def _in_team() -> bool:
    return team_size() > 1
