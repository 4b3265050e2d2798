"""The server, its engines and the command line."""
