"""Signed URLs, and where credentials go: to their own origin, and into no pickle."""

import base64
import copy
import pickle
import zipfile
from pathlib import Path

import pytest
from aiohttp import BasicAuth

import stoker
from helpers import load
from services import SIGNATURE, new_store
from stores import KEY, PASSWORD, SECRET, TOKEN, new_web_server, ranged_reply

ROWS = list(range(10))
LOGIN = base64.b64encode(f"user:{PASSWORD}".encode()).decode()
SIGNED = "/day%3D1/%7e%2f/a.parquet?scope=a%2Fb%2cc&key=x+y%3D&list=[*]?{0..3}{a,b}::@%zz"


def on(*schemes):
    return pytest.mark.parametrize("store", schemes, indirect=True)


@pytest.fixture
def path(write):
    return write({"id": ROWS})


@pytest.fixture
def store(request, monkeypatch, tmp_path):
    with new_store(request.param, monkeypatch, tmp_path) as store:
        yield store


@pytest.fixture
def anywhere(path, monkeypatch):
    """A web server that has the file under every name."""
    with new_web_server(path.parent, monkeypatch) as server:
        server.origin = lambda request: ranged_reply(request, path.read_bytes(), {"ETag": '"1"'})
        yield server


def redirect(location):
    return 302, {"Location": location}, b""


def secrets_in(text):
    return [each for each in (KEY, SECRET, TOKEN, PASSWORD, SIGNATURE, LOGIN) if each in str(text)]


def ids(dataset):
    return load(dataset, "id").tolist()


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (SIGNED, SIGNED),
        ("/files/7/?key=a%2F", "/files/7/?key=a%2F"),
        ("?mail=a@b", "/?mail=a@b"),
        ("/é 100%/a%20b?name=ü b#part", "/%C3%A9%20100%25/a%20b?name=%C3%BC%20b"),
    ],
)
def test_a_url_is_sent_as_written_but_for_what_a_request_cannot_hold(anywhere, written, sent):
    assert ids(anywhere.url + written) == ROWS
    assert {request.target for request in anywhere.requests} == {sent}


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_redirect_is_followed_as_written(anywhere, is_relative):
    location = SIGNED if is_relative else anywhere.url + SIGNED
    anywhere.fault = lambda request: redirect(location) if request.path == "/moved" else None
    assert (
        ids(stoker.Dataset(f"{anywhere.url}/moved?a=1", storage_options={"params": {"b": 2}}))
        == ROWS
    )
    assert {request.target for request in anywhere.requests} == {"/moved?a=1&b=2", SIGNED}


def test_urls_that_differ_only_in_their_query_are_different_files(anywhere, numbered):
    folder = numbered(3, 7)

    def answer(request):
        data = (folder / f"{request.target[-1]}.parquet").read_bytes()
        return ranged_reply(request, data, {"ETag": f'"{len(data)}"'})

    anywhere.origin = answer
    assert ids([f"{anywhere.url}/download?id={number}" for number in range(2)]) == ROWS


@pytest.mark.parametrize(
    ("location", "cause"), [("/again", "too many"), ("file:///a", "not a web")]
)
def test_a_redirect_that_leads_nowhere(anywhere, location, cause):
    anywhere.fault = lambda request: redirect(location)
    with pytest.raises(OSError, match=cause):
        stoker.Dataset(f"{anywhere.url}/a")


@on("http")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["headers", "cookies", "auth", "login"])
@pytest.mark.parametrize("is_in_session", [False, True])
def test_credentials_follow_a_redirect_only_within_their_origin(
    store, anywhere, kind, is_in_session
):
    values = {"headers": {"Private-Token": TOKEN}, "cookies": {"key": TOKEN}}
    values["auth"] = BasicAuth("user", PASSWORD)
    options = {kind: values[kind]} if kind in values else {}
    login = "" if options else f"user:{PASSWORD}@"
    hops = {"/first": f"{store.url}/second", "/second": f"{anywhere.url}/third"}
    store.fault = lambda request: redirect(hops[request.path])
    anywhere.fault = lambda request: redirect("/fourth") if request.path == "/third" else None
    options = {"client_kwargs": options} if is_in_session else options
    assert (
        ids(stoker.Dataset(f"http://{login}{store.address}/first", storage_options=options)) == ROWS
    )
    assert all(secrets_in(request.headers) for request in store.requests)
    assert not any(secrets_in(request.headers) for request in anywhere.requests)


@on("gs", "hf")
def test_a_token_does_not_follow_a_redirect_to_another_origin(store, anywhere, path):
    if store.url.startswith("gs"):
        store.options["session_kwargs"] = {"headers": {"Private-Token": SECRET}}
    dataset = stoker.Dataset(store.upload(path), storage_options=store.options)
    store.fault = lambda request: redirect(anywhere.url + SIGNED[:50]) if request.is_read else None
    assert ids(dataset) == ROWS
    assert {request.target for request in anywhere.requests} == {SIGNED[:50]}
    assert all(secrets_in(request.headers) for request in store.reads)
    assert not any(secrets_in(request.headers) for request in anywhere.requests)


@on("s3", "gs", "hf")
def test_a_pickle_holds_secrets_only_if_asked_and_a_copy_always(store, path):
    url = store.upload(path)
    plain = stoker.Dataset(url, storage_options=store.options)
    for dataset in (plain, plain[2:], plain.split(0.5)[1], stoker.Dataset(plain)):
        assert not secrets_in(pickle.dumps(dataset))
    assert ids(copy.copy(plain)) == ids(copy.deepcopy([plain])[0]) == ROWS

    whole = stoker.Dataset(url, storage_options=store.options, pickle_secrets=True)
    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(stoker.Dataset(whole)[2:]))))
    assert ids(twice) == ROWS[2:]
    assert not secrets_in(pickle.dumps(stoker.Dataset(twice, pickle_secrets=False)))

    secrets = {name: value for name, value in store.options.items() if "endpoint" not in name}
    given = stoker.Dataset(pickle.loads(pickle.dumps(plain[2:])), storage_options=secrets)
    assert ids(given) == ROWS[2:]
    assert not secrets_in(pickle.dumps(given))


@on("s3", "hf")
def test_an_unpickled_dataset_uses_ambient_credentials_or_says_what_to_pass(
    store, path, monkeypatch
):
    pickled = pickle.dumps(stoker.Dataset(store.upload(path), storage_options=store.options))
    with pytest.raises(PermissionError, match=r"'token'.*storage_options=.*pickle_secrets=True"):
        ids(pickle.loads(pickle.dumps(pickle.loads(pickled))))
    ambient = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "HF_TOKEN": TOKEN}
    for name, value in ambient.items():
        monkeypatch.setenv(name, value)
    assert ids(pickle.loads(pickled)) == ROWS


@on("s3")
def test_a_pickle_keeps_the_harmless_part_of_nested_options(store, path):
    client = {"endpoint_url": f"http://{store.address}", "region_name": "eu-west-3"}
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    dataset = stoker.Dataset(store.upload(path), storage_options={"client_kwargs": client | keys})
    pickled = pickle.dumps(dataset)
    assert not secrets_in(pickled)
    store.forget()
    assert (
        ids(stoker.Dataset(pickle.loads(pickled), storage_options={"client_kwargs": keys})) == ROWS
    )
    assert all("eu-west-3" in request.headers["Authorization"] for request in store.requests)

    endpoint = f"http://user:a/{PASSWORD}@{store.address}/root?key={SIGNATURE}"
    options = {"endpoint_url": endpoint, "headers": {"region": SECRET}, "unheard_of": TOKEN}
    pickled = pickle.dumps(stoker.Dataset(dataset, storage_options=options))
    assert not secrets_in(pickled)
    assert f"http://{store.address}/root".encode() in pickled
    options = {"endpoint_url": f"http://{store.address}/?key={KEY}@{SIGNATURE}"}
    assert not secrets_in(pickle.dumps(stoker.Dataset(dataset, storage_options=options)))


@on("gs", "hf")
def test_anonymous_access_is_no_secret(store, path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    store.is_public = True
    dataset = stoker.Dataset(store.upload(path), storage_options=store.anonymous)
    assert ids(pickle.loads(pickle.dumps(dataset))) == ROWS
    assert not any(secrets_in(request.headers) for request in store.requests)


def test_a_signed_url_is_left_out_of_a_pickle_and_can_be_given_again(anywhere, path):
    anywhere.fault = lambda r: None if len(secrets_in((r.target, str(r.headers)))) == 2 else 403
    sources = [path, f"http://user:{PASSWORD}@{anywhere.address}/{{0..1}}?signature={SIGNATURE}"]
    pickled = pickle.dumps(stoker.Dataset(sources)[15:])
    assert not secrets_in(pickled)
    unsigned = pickle.loads(pickled)
    assert ids(stoker.Dataset(unsigned, urls=sources)) == ROWS[5:] + ROWS
    with pytest.raises(PermissionError, match=r"login and query.*urls=.*pickle_secrets=True"):
        ids(unsigned)
    with pytest.raises(ValueError, match="urls must be"):
        stoker.Dataset(unsigned, urls=f"{anywhere.url}/other?signature={SIGNATURE}")
    with pytest.raises(ValueError, match="no source is a URL"):
        stoker.Dataset(stoker.Dataset(path), storage_options={"anon": True})
    with pytest.raises(TypeError, match="pickle_secrets"):
        stoker.Dataset(path, pickle_secrets="no")


@on("gs")
def test_pickles_of_release_0_1_keep_their_secrets_until_pickled_again(
    store, tmp_path, monkeypatch
):
    with zipfile.ZipFile(Path(__file__).parent / "stored/remote_v3.zip") as archive:
        archive.extractall(tmp_path)
    store.upload(tmp_path / "rows.parquet")
    google, web = (pickle.loads((tmp_path / f"{n}.pickle").read_bytes()) for n in ("google", "web"))
    assert ids(google) == ROWS[2:]
    # That one names a host that does not exist, and takes its proxy from the environment.
    with new_web_server(tmp_path, monkeypatch) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert ids(web) == ROWS[2:]
    for request in proxy.requests:
        assert secrets_in((request.target, str(request.headers))) == [TOKEN, SIGNATURE, LOGIN]
    assert not secrets_in(pickle.dumps([google, web]))
