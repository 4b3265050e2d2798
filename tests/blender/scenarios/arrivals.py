"""Takes that outlive their file, their Blender or their server."""

from pathlib import Path

import bpy

from tests.blender import artist
from tests.blender.scenarios.views import panel_text


def saved_project(given):
    """It is saved before Generate, and never after."""
    scene = artist.load_room(given)
    scene.frame_end, scene.shotwright.takes_folder = 6, ""
    (project := Path(given.folder, "project")).mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "shot.blend"))
    return project


def generate_until(is_sent):
    bpy.ops.shotwright.generate(wait=False)
    artist.tick_until(lambda: [each.is_sent for each in artist.tickets()] == [is_sent])


def quit_and_start_again(given):
    bpy.ops.preferences.addon_disable(module=artist.ADDON)
    bpy.ops.preferences.addon_enable(module=artist.ADDON)
    bpy.ops.wm.read_homefile()
    artist.addon("preferences").preferences().address = given.server


def assert_it_arrives(project):
    session = artist.session()
    assert session.tick() and not session.awaited
    bpy.ops.wm.open_mainfile(filepath=str(project / "shot.blend"))
    session.tick()
    assert "Collect" in panel_text()
    assert bpy.ops.shotwright.collect() == {"FINISHED"}
    (take,), (strip,) = project.glob("shotwright/*.mp4"), artist.strips(bpy.context.scene)
    assert (take.name, strip.frame_final_duration) == ("room_001_previs.mp4", 6)
    assert Path(bpy.path.abspath(bpy.context.scene.shotwright.take.filepath)) == take
    assert session.tick() and "Collect" not in panel_text()
    assert not list(artist.addon("session").tickets_folder().iterdir())


def check_a_take_arrives_after_blender_was_closed_and_the_project_moved(given):
    project = saved_project(given)
    generate_until(is_sent=True)
    quit_and_start_again(given)
    assert_it_arrives(project.rename(Path(given.folder, "moved")))


def check_once_a_shot_that_was_not_yet_sent_is_sent_tomorrow(given):
    project = saved_project(given)
    generate_until(is_sent=False)
    quit_and_start_again(given)
    assert_it_arrives(project)


def check_once_a_take_waits_while_another_file_is_open(given):
    project = saved_project(given)
    generate_until(is_sent=False)
    bpy.ops.wm.read_homefile()
    artist.session().wait("shot")
    assert str(next(project.glob("shotwright/*.mp4"))) in artist.session().notes["shot"]
    assert not bpy.data.movieclips
    assert_it_arrives(project.rename(Path(given.folder, "moved")))


def check_once_a_local_backend_starts_stops_and_comes_back_for_its_take(given):
    preferences, session = artist.addon("preferences").preferences(), artist.session()
    with artist.use_silent_server():
        preferences.backend = f"{given.folder}/absent"
        assert not bpy.ops.shotwright.start_backend.poll()
        preferences.backend = given.backend
        assert "Cannot listen" in artist.error_of(bpy.ops.shotwright.start_backend)
    bpy.ops.shotwright.start_backend()
    assert "Connected" in session.notes["server"]
    project, process = saved_project(given), session.backend
    generate_until(is_sent=True)
    session.worker()._child.process.kill()
    session.wait("shot")
    bpy.ops.shotwright.stop_backend()
    assert process.poll() == 0
    bpy.ops.wm.read_homefile()
    assert_it_arrives(project)
    process = session.backend
    quit_and_start_again(given)
    assert process.wait(30) == 0


def check_once_a_take_whose_server_is_gone_is_kept_until_it_is_discarded(given):
    project = saved_project(given)
    generate_until(is_sent=True)
    quit_and_start_again(given)
    bpy.ops.wm.open_mainfile(filepath=str(project / "shot.blend"))
    (ticket,), tickets = artist.addon("takes.arrivals").awaited(), artist.addon("session").tickets_folder()
    with artist.use_silent_server():
        ticket.address = artist.addon("preferences").preferences().address
        ticket.save(tickets)
        bpy.ops.shotwright.collect(wait=False)
        artist.tick_until(lambda: "Connecting" in str(artist.session().progress))
        bpy.ops.shotwright.cancel(topic="arrival")
        artist.tick_until(lambda: "No server answers" in artist.error_of(bpy.ops.shotwright.collect))
        assert artist.addon("takes.arrivals").awaited() == [ticket]
    ticket.address = given.server
    ticket.save(tickets)
    bpy.ops.shotwright.discard()
    assert not list(tickets.iterdir())
    assert not bpy.data.movieclips
