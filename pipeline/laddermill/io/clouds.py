"""A client for each cloud, made from that cloud's usual variables, whose keys no message may show."""

import datetime as dt
import functools
import os
import re
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from laddermill.base.errors import UsageError

_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "CLOUD_STORAGE_", "STORAGE_EMULATOR_")
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"
# Making a client changes the environment for a moment.
_LOCK = threading.Lock()
_ENDPOINT = re.compile(r"(?:(https?)://)?((?:[\w.-]+|\[[\da-f:]+\])(?::(\d+))?)((?:/[\w.-]+)*)/?", re.I)
_BASE64 = re.compile(r"([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?")
# Each part of an Azure connection string, and the variables that give it where there is no such string.
_AZURE_PARTS = {
    "accountname": ("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"),
    "accountkey": ("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"),
    "sharedaccesssignature": ("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
    "blobendpoint": ("AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT"),
}

_Variables = dict[str, str]


def client_for(scheme: str, bucket: str) -> Any:
    with _LOCK:
        return _client(scheme, bucket, tuple(_variables().items()))


def without_secrets(message: str) -> str:
    """A client's message without the keys, and without any URL's query, which may hold a signature."""
    message = re.sub(r"\?[\w%-]+=[^\s']*", "", message)
    given = _variables()
    secrets = [value for name, value in given.items() if re.search("KEY|TOKEN|SECRET", name)]
    secrets += re.findall(r"(?:\bsig|accountkey)=([^&;\s]+)", " ".join(given.values()), re.I)
    for secret in secrets:
        if len(secret) > 7:
            message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message


def _variables() -> _Variables:
    return {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}


def _first(given: _Variables, *names: str) -> str:
    return next((given[name].strip() for name in names if given.get(name)), "")


@functools.lru_cache(8)
def _client(scheme: str, bucket: str, variables: tuple[tuple[str, str], ...]) -> Any:
    """A client is kept for as long as the variables that it was made from stay the same."""
    if scheme == "s3":
        return _amazon(dict(variables), bucket)
    return _google(dict(variables)) if scheme == "gs" else _azure(dict(variables))


def _amazon(given: _Variables, bucket: str) -> Any:
    from pyarrow import fs

    region = _first(given, "AWS_REGION", "AWS_DEFAULT_REGION") or None
    endpoint = _first(given, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    if not endpoint:
        with suppress(OSError):
            region = fs.resolve_s3_region(bucket)
        return fs.S3FileSystem(region=region)
    # Without keys, the client would ask the metadata address for some. It reads this as it is made.
    os.environ[_NO_METADATA] = "true"
    try:
        return fs.S3FileSystem(endpoint_override=endpoint.rstrip("/"), region=region)
    finally:
        del os.environ[_NO_METADATA]
        os.environ.update({name: value for name, value in given.items() if name == _NO_METADATA})


def _google(given: _Variables) -> Any:
    from pyarrow import fs

    # By default it would try for a quarter of an hour.
    patience = dt.timedelta(seconds=30)
    endpoint = _first(given, "CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST")
    if not endpoint:
        return fs.GcsFileSystem(retry_time_limit=patience)
    scheme, host, _ = _parts_of(endpoint, "Google's emulator")
    # An emulator takes no keys, and a client that looked for some would ask the metadata address.
    return fs.GcsFileSystem(
        anonymous=True, scheme=scheme or "http", endpoint_override=host, retry_time_limit=patience
    )


def _azure(given: _Variables) -> Any:
    from pyarrow import fs

    if connection := _first(given, "AZURE_STORAGE_CONNECTION_STRING"):
        pairs = (part.partition("=") for part in connection.split(";"))
        parts = {name.strip().lower(): value.strip() for name, _, value in pairs}
    else:
        parts = {part: _first(given, *names) for part, names in _AZURE_PARTS.items()}
    account, key, token, endpoint = (parts.get(part, "") for part in _AZURE_PARTS)
    # The client puts an authority that begins with a dot after the account's name, and any other before it.
    scheme = parts.get("defaultendpointsprotocol", "").lower()
    authority = f".blob.{parts.get('endpointsuffix') or 'core.windows.net'}"
    if endpoint:
        scheme, authority, path = _parts_of(endpoint, "Azure's blobs")
        if path:
            folder, _, account = path.rpartition("/")
            authority += folder
        elif ".blob." in authority:
            account = authority.partition(".")[0]
            authority = authority.removeprefix(account)
    if not account:
        raise UsageError(
            "An az:// URL gives only the container. Set AZURE_STORAGE_ACCOUNT to its account, or give the "
            "AccountName in AZURE_STORAGE_CONNECTION_STRING."
        )
    # The client would end the process.
    if not _BASE64.fullmatch(key):
        raise UsageError("The key of the Azure account is not Base64. Copy it again, whole.")
    # Azure's default credential would ask the metadata address, for a token that is not sent without TLS.
    if scheme == "http" and not (key or token):
        raise UsageError("An http endpoint for az:// needs AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN.")
    return fs.AzureFileSystem(
        account,
        account_key=key,
        # The client appends it to the URL as it is, and Azure's portal gives it without the question mark.
        sas_token=f"?{token.removeprefix('?')}" if token and not key else None,
        blob_storage_scheme=scheme,
        blob_storage_authority=authority,
        dfs_storage_scheme=scheme,
        dfs_storage_authority=authority.replace(".blob.", ".dfs.", 1),
    )


def _parts_of(endpoint: str, service: str) -> tuple[str, str, str]:
    """An endpoint's scheme, if it has one, its host with any port, and its path."""
    found = _ENDPOINT.fullmatch(endpoint)
    if not found or int(found[3] or 0) > 65535:
        raise UsageError(
            f"Cannot use the endpoint of {service}, which is not shown since it may hold a key. Write it as "
            "http://HOST:PORT or https://HOST, with no login and no parameters."
        )
    return (found[1] or "").lower(), found[2], found[4]
