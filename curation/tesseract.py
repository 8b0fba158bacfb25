"""Running the program Tesseract."""

import os
import subprocess
from functools import cache

from fodder_core.errors import FodderError, name_some


def run_tesseract(image: bytes, languages: str, *options: str) -> str:
    """Its table of words. Raises `CalledProcessError` where it fails."""
    command = ["tesseract", "stdin", "stdout", "-l", languages, *options, "-c", "tessedit_create_tsv=1"]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    table = subprocess.run(command, input=image, capture_output=True, check=True, env=environment).stdout
    return table.decode(errors="replace")


@cache
def check_languages(languages: str, user: str, setting: str, advice: str = "") -> None:
    """`user` is what needs the program, and `setting` names the languages."""
    try:
        listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise FodderError(
            f"{user} needs the program tesseract, which is missing or doesn't start. Install it on each machine "
            "that reads, with `apt-get install tesseract-ocr`, `brew install tesseract` or `conda install tesseract`."
            f"{advice}"
        ) from None  # A runner would show the cause in place of this.
    installed = listing.splitlines()[1:]
    if missing := [name for name in languages.split("+") if name not in installed]:
        raise FodderError(
            f"Tesseract has no data for {name_some(missing)}, only for: {name_some(installed)}. Install it, as with "
            f"`apt-get install tesseract-ocr-{missing[0]}`, or change {setting}."
        )
