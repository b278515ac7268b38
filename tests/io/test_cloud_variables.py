"""From the clouds' variables to their clients' options. No real client is made."""

import os
from unittest import mock

import pytest

from laddermill.base.errors import UsageError
from laddermill.io import clouds

KEY = "QQQQQQQQQQQ="


@pytest.fixture
def options():
    """The options that a client gets from just these variables."""

    def options(scheme, **variables):
        with mock.patch.dict(os.environ, variables, clear=True):
            return clouds.client_for(scheme, "lake")

    clouds._client.cache_clear()
    with (
        mock.patch("pyarrow.fs.AzureFileSystem", lambda account, **given: given | {"account": account}),
        mock.patch("pyarrow.fs.GcsFileSystem", lambda **given: given),
    ):
        yield options
    clouds._client.cache_clear()


@pytest.mark.parametrize(
    ("variables", "blob", "dfs"),
    [
        ({"ACCOUNT": "club", "KEY": KEY}, ".blob.core.windows.net", ".dfs.core.windows.net"),
        (
            {
                "CONNECTION_STRING": f"AccountName=club;AccountKey={KEY};EndpointSuffix=example",
                "ACCOUNT": "x",
            },
            ".blob.example",
            ".dfs.example",
        ),
        ({"SERVICE_ENDPOINT": "https://club.blob.example/", "KEY": KEY}, ".blob.example", ".dfs.example"),
        ({"ENDPOINT": "http://127.0.0.1:1", "ACCOUNT": "club", "KEY": KEY}, "127.0.0.1:1", "127.0.0.1:1"),
    ],
)
def test_where_azure_is_called(options, variables, blob, dfs):
    given = options("az", **{f"AZURE_STORAGE_{name}": value for name, value in variables.items()})
    assert (given["account"], given["account_key"], given["sas_token"]) == ("club", KEY, None)
    assert (given["blob_storage_authority"], given["dfs_storage_authority"]) == (blob, dfs)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"KEY": KEY}, "Set AZURE_STORAGE_ACCOUNT"),
        ({"ACCOUNT": "club", "KEY": "QQQ QQ"}, "not Base64"),
        ({"SERVICE_ENDPOINT": "http://127.0.0.1:1/club"}, "needs AZURE_STORAGE_KEY"),
        ({"SERVICE_ENDPOINT": "http://127.0.0.1:1/club?sig=QQQ", "KEY": KEY}, "no parameters"),
        ({"SERVICE_ENDPOINT": "http://127.0.0.1:99999/club", "KEY": KEY}, "HOST:PORT"),
    ],
)
def test_what_azures_client_cannot_use_is_refused_unseen(options, variables, words):
    with pytest.raises(UsageError, match=words) as raised:
        options("az", **{f"AZURE_STORAGE_{name}": value for name, value in variables.items()})
    assert "QQQ" not in str(raised.value)


def test_googles_client_looks_for_keys_only_without_an_emulator(options):
    assert "anonymous" not in options("gs")
    for name in ("STORAGE_EMULATOR_HOST", "CLOUD_STORAGE_EMULATOR_ENDPOINT"):
        given = options("gs", **{name: "http://127.0.0.1:1/"})
        assert (given["anonymous"], given["endpoint_override"]) == (True, "127.0.0.1:1")


def test_a_key_of_a_connection_string_is_hidden_wherever_it_is_quoted(monkeypatch):
    monkeypatch.setenv(
        "AZURE_STORAGE_CONNECTION_STRING", f"AccountKey={KEY};SharedAccessSignature=sig=QQQQQQ%2B1"
    )
    message = f"{KEY} and QQQQQQ+1 failed at 'http://a/b's?se=1&sig=2'."
    assert clouds.without_secrets(message) == "*** and *** failed at 'http://a/b's'."
