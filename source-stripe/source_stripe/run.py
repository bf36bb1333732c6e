from source_stripe.source import SourceStripe


def run() -> None:
    SourceStripe().launch()
