class ProtocolError(Exception):
    """The message names the cause and the cure; `code` is for programs."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Cancelled(Exception):
    """The person who asked for the work no longer wants it."""
