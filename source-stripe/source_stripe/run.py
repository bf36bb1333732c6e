"""The entry point of the executable."""

from source_stripe.source import SourceStripe


def run() -> None:
    SourceStripe().launch()
