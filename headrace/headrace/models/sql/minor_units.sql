-- Stripe's own rule, which is not ISO 4217: ISK, UGX, HUF and TWD all come in hundredths.
multiIf(
    currency IN (
        'bif', 'clp', 'djf', 'gnf', 'jpy', 'kmf', 'krw', 'mga', 'pyg', 'rwf', 'vnd', 'vuv', 'xaf', 'xof', 'xpf'
    ), 1,
    currency IN ('bhd', 'jod', 'kwd', 'omr', 'tnd'), 1000,
    100
)
