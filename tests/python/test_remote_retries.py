"""Servers that ask for a wait, and credentials that cannot be renewed just now."""

import time
from datetime import datetime, timedelta, timezone

import pytest

import stoker
from helpers import load
from services import as_json, new_store
from stores import KEY, SECRET, TOKEN, Gateway

NOON = "Mon, 01 Jan 2024 12:00:00 GMT"


@pytest.fixture(params=["s3", "gs", "hf", "http"])
def store(request, monkeypatch, tmp_path, write):
    with new_store(request.param, monkeypatch, tmp_path) as store:
        url = store.upload(write({"id": range(3)}))
        store.open = lambda: stoker.Dataset(url, storage_options=store.options)
        yield store


def test_a_server_is_left_alone_for_as_long_as_it_asks(store):
    dataset, times = store.open(), []

    def throttle(request):
        times.append(time.monotonic())
        return (503, {"Retry-After": 1}, b"") if len(times) == 1 else None

    store.fault = throttle
    assert load(dataset, "id").tolist() == [0, 1, 2]
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": 601},
        {"Retry-After": "9" * 400},
        {"Retry-After": "Mon, 01 Jan 2024 12:11:00 GMT", "Date": NOON},
        {"retry-after": "Friday, 01-Jan-2100 00:00:00 GMT"},
    ],
)
def test_too_long_a_wait_is_an_error_at_once(store, headers):
    dataset = store.open()
    store.fault = lambda request: (429, headers, b"")
    for attempt in (store.open, lambda: load(dataset, "id")):
        store.forget()
        with pytest.raises(OSError, match=f"{store.url}.*over 10 minutes"):
            attempt()
        assert len(store.requests) == 1


@pytest.mark.parametrize("store", ["http"], indirect=True)
def test_a_wait_that_is_past_or_makes_no_sense_is_an_ordinary_failure(store):
    dataset = store.open()
    faults = ((503, {"Retry-After": text}, b"") for text in ("-5", "soon", NOON))
    store.fault = lambda request: next(faults, None)
    assert load(dataset, "id").tolist() == [0, 1, 2]


@pytest.mark.parametrize("store", ["gs"], indirect=True)
@pytest.mark.parametrize("fault", ["reset", (502, {}, b"<html>Bad Gateway</html>")])
def test_a_google_token_is_refreshed_again_unless_that_is_refused(store, fault):
    from google.oauth2.credentials import Credentials

    # A token that lasts a second is renewed for each request.
    with Gateway(lambda request: as_json({"access_token": TOKEN, "expires_in": 1})) as issuer:
        secrets = {"refresh_token": SECRET, "client_id": KEY, "client_secret": SECRET}
        store.options["token"] = Credentials(None, token_uri=f"http://{issuer.address}", **secrets)
        dataset, faults = store.open(), iter([fault] * 2)
        issuer.fault = lambda request: next(faults, None)
        assert load(dataset, "id").tolist() == [0, 1, 2]
        assert sum(request.fault == fault for request in issuer.requests) == 2

        issuer.forget()
        issuer.fault = lambda request: (400, {}, b'{"error": "invalid_grant"}')
        with pytest.raises(PermissionError, match="invalid_grant"):
            load(dataset, "id")
        assert len(issuer.requests) == 1


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_aws_credentials_are_asked_for_again_unless_they_are_refused_or_absent(store, monkeypatch):
    store.options = {"endpoint_url": store.options["endpoint_url"]}
    for options in ({}, {"profile": "nonesuch"}):
        with pytest.raises(PermissionError, match=r"NoCredentials|ProfileNotFound"):
            stoker.Dataset(f"{store.url}/a", storage_options=store.options | options)

    # Credentials that last a minute are renewed for each request.
    end = (datetime.now(timezone.utc) + timedelta(minutes=1)).isoformat()
    keys = {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Token": TOKEN, "Expiration": end}
    monkeypatch.setattr("botocore.utils.ContainerMetadataFetcher.RETRY_ATTEMPTS", 1)
    monkeypatch.setattr("botocore.utils.ContainerMetadataFetcher.SLEEP_TIME", 0)
    with Gateway(lambda request: as_json(keys)) as issuer:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"http://{issuer.address}/")
        dataset = store.open()
        for attempt in (store.open, lambda: load(dataset, "id")):
            faults = [500, 500]
            issuer.fault = lambda request, faults=faults: faults.pop() if faults else None
            assert (len(attempt()), faults) == (3, [])

        issuer.forget()
        issuer.fault = lambda request: 403
        with pytest.raises(PermissionError, match="403"):
            load(dataset, "id")
        assert len(issuer.requests) == 1
