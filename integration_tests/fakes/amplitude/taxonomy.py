"""The Taxonomy API's four lists: categories, events, user properties and event properties."""

from integration_tests.fakes.amplitude.limits import Limits
from integration_tests.fakes.amplitude.project import Call
from integration_tests.fakes.amplitude.records import Record, Records
from integration_tests.fakes.amplitude.refusals import Refusal, missing_add_on
from integration_tests.fakes.server import Response


class Taxonomy:
    """Give a record `is_hidden=True` or `deleted=True` to have it left out as Amplitude would."""

    def __init__(self, limits: Limits) -> None:
        self.categories = Records(_category)
        self.events = Records(_event)
        self.user_properties = Records(_user_property)
        self.event_properties = Records(_event_property)  # shared ones have no `event_type`
        self._limits = limits

    def list_categories(self, call: Call) -> Response:
        self._admit(call)
        return _listing(self.categories[:], call)

    def list_events(self, call: Call) -> Response:
        self._admit(call)
        return _listing(_visible(self.events), call)

    def list_user_properties(self, call: Call) -> Response:
        self._admit(call)
        return _listing(_visible(self.user_properties), call)

    def list_event_properties(self, call: Call) -> Response:
        # Docs, Taxonomy API: one event type to a call; without one, only the shared properties.
        self._admit(call)
        event_type = call.request.param("event_type")
        if event_type is not None and all(event["event_type"] != event_type for event in self.events[:]):
            # Docs, Taxonomy API: the shape of a failure. Assumption: an unknown event type is one.
            raise Refusal(Response.json(400, {"success": False, "errors": [{"message": "Not found"}]}))
        return _listing([each for each in self.event_properties[:] if each["event_type"] == event_type], call)

    def _admit(self, call: Call) -> None:
        if not call.project.has_taxonomy:
            raise missing_add_on("the Taxonomy API", call)
        self._limits.charge(1, call)  # Docs, Taxonomy API: the cost of a GET


def _visible(records: Records) -> list[Record]:
    # Docs, Taxonomy API: hidden events and user properties are never listed.
    return [record for record in records[:] if not record.get("is_hidden")]


def _listing(records: list[Record], call: Call) -> Response:
    # Docs, Taxonomy API: deleted records are listed only on request.
    if call.request.param("showDeleted") != "true":
        records = [record for record in records if not record.get("deleted")]
    return Response.json(200, {"success": True, "data": records})


def _category(number: int) -> Record:
    return {"id": 400 + number, "name": f"Category {number}"}


def _event(number: int) -> Record:
    places = ("dropdowns", "persona_results", "pathfinder", "timeline")
    return {
        "event_type": f"Event {number}",
        "category": {"name": "Category 1"} if number % 2 else None,
        "description": f"Sent at step {number}" if number % 2 else None,
        "display_name": None,
        "is_active": True,
        "tags": [],
        "owner": None,
        **{f"is_hidden_from_{place}": False for place in places},
    }


def _property(number: int) -> Record:
    return {
        "description": None,
        "type": "enum" if number % 2 else "string",
        "enum_values": "free, team, business" if number % 2 else None,
        "regex": None,
        "is_array_type": False,
        "is_hidden": False,
        "classifications": [],
        "deleted": False,
    }


def _user_property(number: int) -> Record:
    # Docs, Taxonomy API: a custom user property has the prefix "gp:".
    return {"user_property": f"gp:trait_{number}", **_property(number)}


def _event_property(number: int) -> Record:
    own = {"event_property": f"detail_{number}", "event_type": None, "is_required": False}
    return own | _property(number)
