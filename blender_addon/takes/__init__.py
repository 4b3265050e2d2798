"""Finished videos: the list of them, showing and comparing them, and handing them on."""
