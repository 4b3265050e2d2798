"""From the scene to a job on the server."""
