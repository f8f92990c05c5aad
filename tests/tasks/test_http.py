import json

import pytest

from kubedag import Connection
from kubedag.hooks import HookError, HttpHook
from tests.support.databases import address, free_port

TOKEN = "tok-1234567890"


def api(web, **extra: object) -> dict[str, str]:
    fields = {"conn_type": "http", "host": f"http://{web.place}/v1", "password": TOKEN, "extra": extra}
    return {"api": json.dumps(fields)}


def test_a_request_carries_the_token_and_escapes_outside_values(web, perform):
    web.answer("/v1/items/a%2Fb%3Fc", {"items": [{"n": 1}, {"n": 2}]})
    block = {
        "connection": "api",
        "method": "POST",
        "url": "items/{{ params.id }}?day={{ ds }}",
        "headers": {"X-Note": "{{ params.note }}"},
        "body": {"limit": "{{ 2 + 3 }}", "at": "{{ logical_date }}"},
        "responseCheck": "len(response.json()['items']) == 2 and ds == '2024-02-29'",
        "responseFilter": "{{ response.json()['items'] | map(attribute='n') }}",
    }
    assert perform({"http": block}, api(web, Team="data"), conf={"id": "a/b?c", "note": "a\r\nB: c"}).value == [1, 2]
    (sent,) = web.requests
    assert sent.json == {"limit": 5, "at": "2024-02-29T00:00:00+00:00"}
    headers = [sent.headers[name] for name in ("Authorization", "Team", "X-Note")]
    assert headers == [f"Bearer {TOKEN}", "data", "a%0D%0AB: c"]


@pytest.mark.parametrize(
    ("status", "said"), [(500, "gave 500 Internal Server Error: bad ***"), (401, "gave 401"), (0, "timed out")]
)
def test_a_failure_has_the_cause_and_no_token(web, perform, status, said):
    web.answer("/v1/x", f"bad {TOKEN}", status)
    ran = perform({"http": {"connection": "api", "url": "x"}, "sensor": {}}, api(web, timeout=30 if status else 0.2))
    assert (ran.outcome.state, ran.outcome.reason) == ("failed", "HttpFailed")
    assert said in ran.outcome.message
    assert TOKEN not in ran.outcome.message + ran.log


def test_nothing_leaves_the_connections_host(web, elsewhere):
    hook = HttpHook(Connection.parse("api", api(web)["api"]), method="GET")
    web.answer("/v1/away", status=302, Location=f"http://{elsewhere.place}/")
    web.answer("/v1/near", status=302, Location="/v1/there")
    web.answer("/v1/there", "arrived")
    assert hook.run("near").text == "arrived"
    for url in ("away", f"http://{elsewhere.place}/", f"http://{web.place}@{elsewhere.place}/"):
        with pytest.raises(HookError, match="is not on its host"):
            hook.run(url)
    with pytest.raises(HookError, match="gave 404"):
        hook.run(f"//{elsewhere.place}/")


def test_a_sensor_waits_through_404_and_a_false_check(web, perform):
    block = {"url": "{{ params.url }}", "responseCheck": "response.json().ready"}

    def poke(**task: object):
        return perform({"http": block, **task}, conf={"url": f"http://{web.place}/job"}).outcome

    assert poke(sensor={}).state == "up_for_reschedule"
    web.answer("/job", {"ready": False})
    assert poke(sensor={}).state == "up_for_reschedule"
    assert poke().reason == "ResponseCheckFailed"
    web.answer("/job", {"ready": True})
    assert poke(sensor={"mode": "smart"}).state == "success"


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("http://api.test:8080/https", "https://api.test:8080"),
        ("https://api.test/v2", "https://api.test/v2"),
        ("http://https://api.test:444/v2", "https://api.test:444/v2"),
        ("http://https%3A%2F%2Fapi.test%2Fv2", "https://api.test/v2"),
    ],
)
def test_airflows_ways_to_write_a_base_url(text, url):
    assert HttpHook(Connection.parse("api", text)).base_url == url


def test_airflows_settings_are_kept_and_are_no_headers(web, monkeypatch):
    web.answer("/v1/moved", status=302, Location="/v1/there")
    extra = {"allow_redirects": False, "check_response": False, "verify_ssl": False, "proxy": {"ftp": "http://a:b@c"}}
    monkeypatch.setenv("AIRFLOW_CONN_API", api(web, **extra)["api"])
    for hook in (HttpHook("get", http_conn_id="api"), HttpHook("get", "api"), HttpHook("GET", Connection.get("api"))):
        assert (hook.run("moved").status_code, hook.run("gone").status_code) == (302, 404)
    assert {(each.method, each.headers["proxy"], each.headers["verify_ssl"]) for each in web.requests} == {
        ("GET", None, None)
    }


def test_an_error_leaves_out_the_query():
    with pytest.raises(HookError, match="Connection refused") as raised:
        HttpHook(Connection("api", "http", address(), port=free_port()), "GET").run("x", {"key": TOKEN})
    assert TOKEN not in str(raised.value)
