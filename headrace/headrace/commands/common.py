"""What the commands share: how they name the pipeline file, and how they are interrupted."""

import os
from pathlib import Path

import click

from headrace.pipeline import Pipeline, load_pipeline
from headrace.warehouse import DATA_FOLDER

USUAL_FILE = Path("pipeline.yaml")

file_argument = click.argument("file", type=click.Path(path_type=Path), default=USUAL_FILE)


class Interrupted(KeyboardInterrupt):
    """By Ctrl-C, or by a signal that asks for the same."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def load(file: Path) -> Pipeline:
    return load_pipeline(file, os.environ)


def load_for_reading(file: Path) -> Pipeline:
    """The embedded data can be read without the file that filled it."""
    return Pipeline() if file == USUAL_FILE and not file.exists() and DATA_FOLDER.is_dir() else load(file)
