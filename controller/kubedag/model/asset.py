"""The Asset resource, and the condition on assets that starts a Dag's runs."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator

from kubedag.model import limits
from kubedag.model.base import ANYTHING, Conditions, Json, Model, Record
from kubedag.model.exact import Exact, HoldsValues

Uri = Annotated[str, Field(min_length=1, max_length=limits.URI_LENGTH)]


def _term(value: object) -> Any:
    if isinstance(value, str) and 0 < len(value) <= limits.URI_LENGTH:
        return value
    if isinstance(value, dict) and len(value) == 1 and isinstance(terms := value.get("all") or value.get("any"), list):
        return {next(iter(value)): [_term(each) for each in terms]}
    raise ValueError(f"{value!r:.80} does not fit here. Write a URI, {{all: [...]}} or {{any: [...]}}.")


Terms = Annotated[list[Annotated[Any, PlainValidator(_term), WithJsonSchema(ANYTHING)]], Field(min_length=1)]


class AssetCondition(Model):
    """Which assets must have had an event since the last such run. Terms are URIs, `{all: [...]}` or `{any: [...]}`."""

    all: Terms | None = None
    """Every one of these."""
    any: Terms | None = None
    """At least one of these."""

    @model_validator(mode="after")
    def _one(self) -> "AssetCondition":
        if (self.all is None) == (self.any is None):
            raise ValueError("it must have either all or any. Nest one inside the other to combine them.")
        return self

    @property
    def uris(self) -> list[str]:
        return uris_in({"all": self.all, "any": self.any})


def uris_in(condition: Json) -> list[str]:
    """It takes a condition that is not checked too, however deep."""
    found: dict[str, None] = {}
    terms: list[object] = [condition]
    while terms:
        term = terms.pop()
        if isinstance(term, str):
            found[term] = None
        elif isinstance(term, dict | list):
            terms += reversed(term.values() if isinstance(term, dict) else term)
    return list(found)


class EventRequest(HoldsValues):
    """An event from outside."""

    id: Annotated[str, Field(min_length=1, max_length=63)]
    """Any word that no earlier request of this asset had."""
    extra: Json = Field(default_factory=dict)
    """Anything that the consumers should know."""
    exact: Exact = None


class AssetSpec(Model):
    """A dataset that tasks produce and Dags consume."""

    uri: Uri
    """Its name in `outlets` and `spec.assets`."""
    requests: Annotated[
        list[EventRequest],
        Field(
            max_length=limits.REQUESTS,
            json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]},
        ),
    ] = Field(default_factory=list)
    """Append one to post an event. Those in `status.acknowledged` can be removed."""


class AssetEvent(Model):
    """One update of an asset."""

    uri: str
    """The asset."""
    number: int
    """Its place among the asset's events, from 1."""
    time: datetime
    """When the operator recorded it. No two events of an asset have the same."""
    id: str
    """The id of the request, or one that derives from the try that made it."""
    dag: str | None = None
    """The producer's `dagId`."""
    run: str | None = None
    """The producer's run."""
    task: str | None = None
    """The producer's task."""
    logical_date: datetime | None = None
    """The logical date of the producer's run."""
    extra: str | None = None
    """What came with a request, as JSON text."""


class EventPage(Record):
    """Events that a consumer has yet to have."""

    name: str
    """The ControllerRevision that holds them."""
    sha256: str
    """Its hash, checked at each reading."""
    count: int
    """How many."""
    through: datetime
    """The time of the latest."""


class AssetStatus(Record):
    """Its events."""

    observed_generation: int = -1
    """The generation of the spec that was last acted on."""
    conditions: Conditions = Field(default_factory=list)
    """`Ready`, and `Stalled` while a request cannot be taken."""
    count: int = 0
    """How many events it has had."""
    updated_at: datetime | None = None
    """The time of the latest."""
    events: list[AssetEvent] = Field(default_factory=list)
    """The latest events, oldest first."""
    pages: list[EventPage] = Field(default_factory=list)
    """Where earlier events are kept until every consumer has had them, oldest first."""
    acknowledged: list[str] = Field(default_factory=list)
    """The ids in `spec.requests` that have become events."""

    @property
    def is_full(self) -> bool:
        """Whether so many events wait that none is taken from outside."""
        return sum(page.count for page in self.pages) >= limits.WAITING_EVENTS

    def wire(self) -> Json:
        return {key: value for key, value in super().wire().items() if key != "pages" or value}
