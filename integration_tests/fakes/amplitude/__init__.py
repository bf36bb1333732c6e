"""A stateful fake of Amplitude's REST APIs. It refuses what Amplitude refuses.

It follows Amplitude's documentation and has never been compared with a live project. Comments name
their evidence: "Docs" is a page of https://amplitude.com/docs, "Observed" is what other clients of
the live API have recorded, and "Assumption" is a guess. `Quirks` selects among the guesses.
"""

from integration_tests.fakes.amplitude.events import make_event
from integration_tests.fakes.amplitude.fake import FakeAmplitude
from integration_tests.fakes.amplitude.project import Project
from integration_tests.fakes.amplitude.quirks import Quirks

__all__ = ["FakeAmplitude", "Project", "Quirks", "make_event"]
