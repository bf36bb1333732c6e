"""The entry point of the executable."""

from source_amplitude.source import SourceAmplitude


def run() -> None:
    SourceAmplitude().launch()
