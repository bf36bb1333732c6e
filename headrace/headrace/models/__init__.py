"""Views that turn landed Amplitude and Stripe tables into answers. Each is one SELECT in `sql/`."""
