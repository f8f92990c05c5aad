"""The DagHistory resource."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from kubedag.model.base import Id, Json, Model, Record


class HistorySpec(Model):
    """Whose history it is."""

    dag: Id
    """The Dag's `dagId`."""


class Span(Record):
    """Evenly spaced logical dates whose runs ended alike."""

    first: datetime
    """The earliest date."""
    every: int = 0
    """Seconds from one date to the next."""
    count: int = 1
    """How many dates."""
    state: Literal["success", "failed"]
    """How their runs ended."""
    other_period: bool = False
    """Their periods did not begin at their dates, as with a trigger for a date that is not on the schedule."""
    partial: bool = False
    """They were asked for some tasks only, and left the others out."""
    tasks: int | None = None
    """If every task succeeded: which of `taskSets` they had, counted from 0."""


class HistoryStatus(Record):
    """The logical dates whose runs retention has deleted."""

    spans: list[Span] = Field(default_factory=list)
    """Oldest first. Each ends before the next begins."""
    task_sets: list[list[str]] = Field(default_factory=list)
    """The ids of the tasks and groups that the DAG has had."""
    forgotten_through: datetime | None = None
    """Up to this date, runs were deleted that are not listed."""
    newest_deleted: datetime | None = None
    """The latest date of a deleted run that `dependsOnPast` would have looked at."""

    def wire(self) -> Json:
        return {"spans": []} | self.model_dump(mode="json", exclude_defaults=True)
