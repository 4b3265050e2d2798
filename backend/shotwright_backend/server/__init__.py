"""The server: one process answers clients, and a second holds the models and does the jobs."""
