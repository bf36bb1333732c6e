"""One Stripe account as a test drives it: each change is stored and fires what Stripe would fire.

Values are copied on the way in and out, so nothing that a test holds is shared with the store.
"""

import itertools
import json
import random
import string
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from math import inf
from typing import Any, TypeVar

from integration_tests.fakes.clock import Clock
from integration_tests.fakes.stripe import rules
from integration_tests.fakes.stripe.declarations import Resource
from integration_tests.fakes.stripe.expansion import Tree, parse_expansion
from integration_tests.fakes.stripe.quirks import Quirks
from integration_tests.fakes.stripe.resources import BY_KIND
from integration_tests.fakes.stripe.spec import EVENT_OBJECTS, FIELDS, VERSION, Json, Link
from integration_tests.fakes.stripe.store import Position, Record, Store
from integration_tests.fakes.stripe.versions import reshape
from integration_tests.fakes.stripe.view import View

T = TypeVar("T")


class _Default(Enum):
    AS_STRIPE_WOULD = 0


EventChoice = str | _Default | None  # one type, whatever Stripe would fire, or silence


class Account:
    def __init__(self, clock: Clock, quirks: Quirks, account_id: str, *, livemode: bool) -> None:
        self.clock = clock
        self.quirks = quirks
        self.account_id = account_id
        self.livemode = livemode
        self.default_version = VERSION
        self.issuing_enabled = True
        self.lock = threading.RLock()
        self._store = Store()
        self._serials = itertools.count()
        self._random = random.Random(account_id)
        self._stand_ins: dict[str, Record] = {}
        self.key = self.new_key("sk")
        self.create("account", id=account_id, visible_after=inf)  # `accounts` lists only connected ones

    @property
    def view(self) -> View:
        return View(self._store, self.quirks, self.clock.timestamp)

    def new_id(self, prefix: str) -> str:
        with self.lock:
            return f"{prefix}_{''.join(self._random.choices(string.ascii_letters + string.digits, k=14))}"

    def new_key(self, type: str) -> str:
        return self.new_id(f"{type}_{'live' if self.livemode else 'test'}")

    def create(
        self,
        kind: str,
        /,
        *,
        parent: str | None = None,
        event: EventChoice = _Default.AS_STRIPE_WOULD,
        visible_after: float = 0,
        inline: bool = False,
        **fields: Any,
    ) -> Json:
        """Add an object. Its events bear its `created`, so an object from long ago has none left.

        `visible_after` keeps the object and its events out of lists for that many seconds. An `inline`
        price is inactive, never listed and (an assumption) never announced.
        """
        with self.lock:
            resource, owner = self._placement(kind, parent, fields)
            created = fields.pop("created", fields.get("date", self.clock.timestamp))
            if inline:
                fields, event, visible_after = {"active": False} | fields, None, inf
            for name, other_kind in resource.whole_objects.items():
                if resource.blank.get(name) and name not in fields:
                    fields[name] = self._stand_in(other_kind).id
            fields = self._new_fields(resource, created) | self._checked(resource, fields)
            if owner and resource.parent and resource.parent.field:
                fields[resource.parent.field] = owner.id
            record = self._new_record(resource, fields, created, visible_after, owner)
            types = self._types(event, resource.events.on_creation(fields), fields)
            with self._announcing(record, types, visible_after, created):
                self._store.add(record)
                if owner and resource.parent and resource.parent.effect:
                    self._replace(owner, owner.fields | resource.parent.effect(owner.fields, fields))
            return self.get(record.id)

    def update(
        self,
        id: str,
        /,
        event: EventChoice = _Default.AS_STRIPE_WOULD,
        *,
        parent: str | None = None,
        visible_after: float = 0,
        **fields: Any,
    ) -> Json:
        """Replace whole fields. `parent` moves the object, as a payout takes in a balance transaction."""
        with self.lock:
            record = self._live(id)
            resource, owner = record.resource, record.parent
            if fixed := fields.keys() & {"id", "object", "created"}:
                raise ValueError(f"{sorted(fixed)} cannot change")
            link = resource.parent and resource.parent.field
            if parent or link in fields:
                owner = self._placement(resource.kind, parent, fields)[1]
                fields |= {link: owner and owner.id} if link else {}
            new = record.fields | self._checked(resource, fields)
            if resource.touched and resource.touched not in fields and new != record.fields:
                new[resource.touched] = self.clock.timestamp
            types = self._types(event, resource.events.on_update(record.fields, new), new)
            with self._announcing(record, types, visible_after):
                self._replace(record, new)
                if owner is not record.parent:
                    self._store.move(record, owner)
            return self.get(id)

    def delete(self, id: str, /, event: EventChoice = _Default.AS_STRIPE_WOULD, *, visible_after: float = 0) -> None:
        """Delete an object and its children. A subscription is cancelled and a payment method detached."""
        with self.lock:
            record = self._live(id)
            resource = record.resource
            if not (resource.deletable or resource.instead_of_deletion):
                raise ValueError(f"Stripe cannot delete a {resource.kind}")
            if resource.kind == "invoice" and record.fields["status"] != "draft":
                raise ValueError("Stripe deletes only draft invoices")
            if self.is_frozen(id):
                raise ValueError("Stripe updates only the metadata and cancellation details of a canceled subscription")
            self._remove(record, event, visible_after)

    def is_frozen(self, id: str) -> bool:
        """Whether it is an item of a canceled subscription."""
        record = self._live(id)
        return record.resource.kind == "subscription_item" and record.parent.fields["status"] == "canceled"

    def emit(self, type: str, subject: str | Json, /, *, visible_after: float = 0, **fields: Any) -> Json:
        """Fire an event about an object, or with a payload taken as it is. `fields` are the event's own.

        Only with a payload may the type be one that Stripe does not have yet.
        """
        with self.lock:
            if isinstance(subject, str):
                payload = self._payload(_subject(type, self._store.by_id[subject]))
            else:
                payload = _copy(subject)
            created = fields.pop("created", self.clock.timestamp)
            return _copy(self._fire(type, {"object": payload}, created, visible_after, _copy(fields)).fields)

    def get(self, id: str, expand: Iterable[str] = ()) -> Json:
        with self.lock:
            record = self._live(id)
            return self._shown([record], record.resource.kind, expand)[0]

    def all(self, kind: str, expand: Iterable[str] = (), *, parent: str | None = None) -> list[Json]:
        """Every live object of a kind, listed or not, in the order made. The account itself is left out."""
        with self.lock:
            view = self.view
            records = [
                record
                for record in self._of_kind(kind)
                if not (record.deleted or view.aged_out(record) or record.id == self.account_id)
                and (parent is None or (record.parent and record.parent.id == parent))
            ]
            return self._shown(records, kind, expand)

    def deleted(self, kind: str) -> list[Json]:
        """The last stored state of every deleted object of a kind."""
        with self.lock:
            return self._shown([record for record in self._of_kind(kind) if record.deleted], kind, ())

    def parent_of(self, id: str) -> str | None:
        """For the children that do not name their parent, such as invoice lines."""
        parent = self._store.by_id[id].parent
        return parent.id if parent else None

    def _shown(self, records: list[Record], kind: str, expand: Iterable[str]) -> list[Json]:
        view, tree = self.view, parse_expansion(expand, Link("object", (kind,))).tree
        return _copy([view.render(record, tree) for record in records])

    def _of_kind(self, kind: str) -> list[Record]:
        return self._store.by_kind[_declarations(kind)[0].kind]

    def _live(self, id: str) -> Record:
        record = self._store.by_id.get(id)
        if record is None or record.deleted:
            raise ValueError(f"{id} does not exist")
        return record

    def _placement(self, kind: str, parent: str | None, fields: Json) -> tuple[Resource, Record | None]:
        """The declaration that applies, and the parent: named outright or in the child's own field."""
        resources = _declarations(kind)
        parents = {resource.parent: resource for resource in resources if resource.parent}
        parent = parent or next((fields[p.field] for p in parents if p.field and fields.get(p.field)), None)
        if parent is None and not resources[0].needs_parent:
            return resources[0], None
        owner = self._live(parent) if parent else None
        for declared, resource in parents.items():
            if owner and declared.kind == owner.resource.kind:
                return resource, owner
        raise ValueError(f"the parent of a {kind} must be one of {[declared.kind for declared in parents]}")

    def _checked(self, resource: Resource, fields: Json) -> Json:
        """Fields outside the specification are welcome: Stripe sends such fields too."""
        if embedded := fields.keys() & resource.embeds.keys():
            raise ValueError(f"{sorted(embedded)} cannot be set: create each child with parent=")
        for name in resource.whole_objects:
            value = fields.get(name)
            for id in value if isinstance(value, list) else [value]:
                if isinstance(id, str) and id not in self._store.by_id:
                    raise ValueError(f"{id} does not exist")
        return _copy(fields)

    def _new_fields(self, resource: Resource, created: int) -> Json:
        usual = {"id": self.new_id(resource.prefix), "created": created, "livemode": self.livemode}
        return (
            resource.blank
            | {name: value for name, value in usual.items() if name in FIELDS[resource.kind]}
            | {name: created + offset for name, offset in resource.times.items()}
        )

    def _stand_in(self, kind: str) -> Record:
        """A real object for a required one that a test left out, such as a subscription item's price."""
        if kind not in self._stand_ins or self._stand_ins[kind].deleted:
            self._stand_ins[kind] = self._live(self.create(kind)["id"])
        return self._stand_ins[kind]

    def _new_record(
        self,
        resource: Resource,
        fields: Json,
        created: int,
        visible_after: float,
        parent: Record | None = None,
    ) -> Record:
        serial = next(self._serials)
        position: Position
        if resource.oldest_first:  # assumption: lines and items stay in the order in which they were added
            position = (0, -serial)
        elif resource.kind == "event" and self.quirks.events_shuffled_within_second:
            position = (created, self._random.random())
        else:
            position = (created, serial)
        listed_from = self.clock.timestamp + visible_after if visible_after else -inf
        return Record(resource, fields, created, position, parent, listed_from)

    def _replace(self, record: Record, fields: Json) -> None:
        record.superseded, record.fields = (self.clock.timestamp, record.fields), fields

    def _remove(self, record: Record, event: EventChoice, visible_after: float) -> None:
        resource = record.resource
        if resource.instead_of_deletion:
            changes = resource.instead_of_deletion(record.fields, self.clock.timestamp)
            self.update(record.id, event, visible_after=visible_after, **changes)
            return
        with self._announcing(record, self._types(event, resource.events.deleted, record.fields), visible_after):
            record.deleted = True
        # Deleting a customer cancels its subscriptions and removes its cards
        # (docs.stripe.com/api/customers/delete). Assumption: other children go with their parent too.
        for child in [child for child in self._store.children[record.id] if not child.deleted]:
            has_own_event = any(_subject(type, child) is child for type in child.resource.events.deleted)
            fires = child.resource.instead_of_deletion or (has_own_event and self.quirks.cascaded_deletions_fire)
            self._remove(child, _Default.AS_STRIPE_WOULD if fires and event else None, visible_after)

    def _types(self, choice: EventChoice, declared: Iterable[str], fields: Json) -> list[str]:
        if choice is _Default.AS_STRIPE_WOULD:
            return [type for type in declared if rules.fires(type, fields, self.default_version, self.quirks)]
        return [choice] if choice else []

    @contextmanager
    def _announcing(
        self, record: Record, types: list[str], visible_after: float, at: int | None = None
    ) -> Iterator[None]:
        """Fire these types for the change made in the block."""
        subjects = {type: _subject(type, record) for type in types}
        before = {type: self._payload(subjects[type]) for type in types if type.endswith(".updated")}
        yield
        for type, subject in subjects.items():
            data = {"object": self._payload(subject)}
            if type in before:
                data["previous_attributes"] = _previous_attributes(before[type], data["object"])
            for _ in range(2 if self.quirks.events_duplicated else 1):
                self._fire(type, data, self.clock.timestamp if at is None else at, visible_after, {})

    def _payload(self, record: Record) -> Json:
        """Unexpanded and in the account's version whatever a reader asks for, as the specification says."""
        # Until 2022-11-15 a charge always came with its refunds.
        included: Tree = {"refunds": {}} if self.default_version < VERSION and record.resource.kind == "charge" else {}
        return reshape(self.view.render(record, included), self.default_version)

    def _fire(self, type: str, data: Json, created: int, visible_after: float, overrides: Json) -> Record:
        resource = BY_KIND["event"][0]
        fields = self._new_fields(resource, created) | {
            "type": type,
            "data": data,
            "api_version": self.default_version,
            "request": {"id": self.new_id("req"), "idempotency_key": None},
        }
        record = self._new_record(resource, fields | overrides, created, visible_after)
        self._store.add(record)
        return record


def _declarations(kind: str) -> list[Resource]:
    if kind not in BY_KIND:
        raise ValueError(f"{kind!r} is not one of {sorted(BY_KIND)}")
    return BY_KIND[kind]


def _subject(type: str, record: Record) -> Record:
    """The object that an event about this record carries: the record or its parent."""
    for candidate in (record, record.parent):
        if candidate and candidate.resource.kind in EVENT_OBJECTS.get(type, ()):
            return candidate
    raise ValueError(f"Stripe has no event {type!r} for a {record.resource.kind}")


def _previous_attributes(old: Json, new: Json) -> Json:
    """The old value of each changed field. Objects are compared key by key; a changed array appears whole."""
    previous = {}
    for name in old | new:
        was, now = old.get(name), new.get(name)
        if was != now:
            previous[name] = _previous_attributes(was, now) if type(was) is type(now) is dict else was
    return previous


def _copy(value: T) -> T:
    return json.loads(json.dumps(value))
