"""A task's own dates give the runs that Airflow gives it, or are refused."""

import pytest

from tests.sdk.authoring import checked, specs, written

SOURCE = """
JAN, FEB, MAR = (datetime(2026, month, 1) for month in (1, 2, 3))
with DAG("flow", **{{"schedule": "@daily"}} | dict({dag})):
    EmptyOperator(task_id="a", {a})
    task(lambda n: n, task_id="b", {b}).expand(n=[1])
"""
JAN, FEB, MAR = (f"2026-0{month}-01T00:00:00" for month in (1, 2, 3))
WEEKLY = "schedule=timedelta(days=7), catchup=True, start_date=JAN"


@pytest.mark.parametrize(
    ("dag", "a", "b", "expected"),
    [
        ("default_args=dict(start_date=JAN, end_date=MAR)", "", "", (JAN, MAR)),
        ("start_date=FEB, end_date=FEB", "start_date=JAN", "end_date=MAR", (FEB, FEB)),
        ("start_date=FEB, default_args=dict(start_date=JAN)", "", "", (FEB, None)),
        ("default_args=dict(start_date=FEB)", "start_date=JAN", "", (FEB, None)),
        ("start_date='2026-01-01'", "start_date=JAN", "start_date=JAN.replace(tzinfo=UTC)", ("2026-01-01", None)),
        ("start_date=JAN, timezone='CET'", "start_date=datetime(2025, 12, 31, 23, tzinfo=UTC)", "", (JAN, None)),
        ("start_date=JAN, end_date=MAR, default_args=dict(start_date=FEB, end_date=FEB)", "", "", (FEB, FEB)),
        ("", "start_date=JAN, end_date=MAR", "start_date=JAN, end_date=MAR", (JAN, MAR)),
        (f"{WEEKLY}, default_args=dict(start_date=JAN.replace(day=8))", "", "", ("2026-01-08T00:00:00", None)),
    ],
)
def test_dates_that_leave_no_task_out_compile_in_silence(tmp_path, dag, a, b, expected):
    [manifest], findings = checked(written(tmp_path, SOURCE.format(dag=dag, a=a, b=b)))
    assert [str(each) for each in findings] == []
    assert (manifest.spec.get("startDate"), manifest.spec.get("endDate")) == expected


@pytest.mark.parametrize(
    ("dag", "a", "b", "refused"),
    [
        ("start_date=JAN", "start_date=FEB", "", ['"a" has its own start_date']),
        ("start_date=JAN", "", "end_date=FEB", ['"b" has its own end_date']),
        ("default_args=dict(end_date=MAR)", "end_date='2026-02-01'", "", ['"a" has its own end_date']),
        ("", "start_date=JAN", "start_date=FEB", ['"b" has its own start_date']),
        ("", "start_date=JAN", "", ['"a" has its own start_date']),
        (f"{WEEKLY}, default_args=dict(start_date=FEB)", "", "", ['"a" has', '"b" has']),
        ("schedule='@once', start_date=JAN", "start_date=FEB", "start_date=FEB", ['"a" has', '"b" has']),
    ],
)
def test_a_date_that_leaves_a_task_out_is_an_error(tmp_path, dag, a, b, refused):
    _, findings = checked(written(tmp_path, SOURCE.format(dag=dag, a=a, b=b)))
    errors = [str(each) for each in findings if each.severity == "error"]
    assert all(words in error for words, error in zip(refused, errors, strict=True)), errors


def test_an_operators_own_use_of_the_name_is_no_date(tmp_path):
    source = """
        class Report(BaseOperator):
            def __init__(self, start_date, end_date, **kwargs):
                super().__init__(**kwargs)
                self.start_date, self.end_date = start_date, end_date
            def execute(self, context): ...
        with DAG("flow", schedule="@daily", start_date=datetime(2026, 1, 1)):
            Report(task_id="a", start_date="{{ ds }}", end_date="2026-02-01"), EmptyOperator(task_id="b")
    """
    spec = specs(written(tmp_path, source))["flow"]
    assert (spec["startDate"], spec.get("endDate")) == (JAN, None)
