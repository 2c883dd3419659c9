"""What PyInstaller needs to know, which it finds through an entry point."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
