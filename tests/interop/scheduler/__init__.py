"""Airflow's scheduler code as a referee of the engine. docs/development.md says how to run it."""
