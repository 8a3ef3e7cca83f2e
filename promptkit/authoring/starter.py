"""Where the starter library is."""

from pathlib import Path


def starter_folder() -> Path:
    """The folder with its skills/ and agents/: inside the wheel, or at the top of a clone."""
    package = Path(__file__).parent.parent
    return package / "starter" if (package / "starter").is_dir() else package.parent
