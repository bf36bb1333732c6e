"""Seeded faults against the real `headrace sync`, with an audit of the tables and the states after every run."""
