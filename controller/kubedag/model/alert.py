"""Alerts, on tasks and on runs."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from kubedag.model.base import Duration
from kubedag.model.work import ConnectionId, Message, Python

When = Literal["failure", "retry", "success", "late"]


class Alert(Message):
    """A message through a connection, or a Python callback. It is sent from a pod of its own, at least once."""

    when: Annotated[list[When], Field(min_length=1)] = Field(default_factory=lambda: list[When](["failure"]))
    """What it is sent for. The default is `failure`."""
    late_after: Duration | None = None
    """For `late`: how long after the run was due the task or the run must have ended."""
    connection: ConnectionId | None = None
    """The service and its credentials."""
    python: Python | None = None
    """A function to call instead, with the context."""
    connections: list[ConnectionId] = Field(default_factory=list)
    """What the callback's pod gets besides those of its task. The task's own pod does not get them."""
    variables: list[ConnectionId] = Field(default_factory=list)
    """Likewise, Variables."""

    @model_validator(mode="after")
    def _whole(self) -> "Alert":
        if (self.connection is None) == (self.python is None):
            raise ValueError("an alert must have either a connection or a python callback. Give it one of them.")
        if self.connections and self.python is None:
            raise ValueError("connections are for a python callback. A message has one: keep connection alone.")
        if ("late" in self.when) != (self.late_after is not None):
            raise ValueError("`when: [late]` and lateAfter go together. Add the one that is missing.")
        return self
