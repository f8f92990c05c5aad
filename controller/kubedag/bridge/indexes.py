"""The names of items that are indexes into what a task or a group of the DAG's file is mapped over."""

PREFIX = "original__"
"""Before the name that `expand` has there."""
KWARGS = "expand_kwargs"
"""The name for the one list of `expand_kwargs`."""
