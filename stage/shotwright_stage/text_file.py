import json
from pathlib import Path


def read_text(path: Path, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 that Notepad, PowerShell and spreadsheets save."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors)
