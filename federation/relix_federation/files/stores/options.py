"""Storage options: an object store's address and credentials, under the names that the usual libraries give them."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from relix_federation.core.errors import SourceError

# For each kind of store: its options, each with its other names in pyarrow, fsspec, deltalake and pyiceberg.
_OPTIONS = {
    "s3": {
        "access_key": "access_key_id key",
        "secret_key": "secret_access_key secret",
        "session_token": "token",
        "region": "region_name default_region",
        "endpoint": "endpoint_url endpoint_override",
        "anonymous": "anon skip_signature",
        "role_arn": "",
        "scheme": "",
        "allow_http": "",
        "force_virtual_addressing": "virtual_hosted_style_request",
        "request_timeout": "",
        "connect_timeout": "",
    },
    "gs": {"endpoint": "endpoint_url endpoint_override", "anonymous": "anon skip_signature", "project_id": "project"},
    "az": {
        "account_name": "",
        "account_key": "access_key",
        "sas_token": "sas_key",
        "tenant_id": "",
        "client_id": "",
        "client_secret": "",
    },
}
_PREFIX = re.compile(
    "^(?:aws|s3|google|gcs|azure_storage|azure|adls|client(?=_(?:region|access|session|secret_access)))_"
)
_S3_KEYS = {
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
}
_VARIABLES = {
    "s3": {"region": "AWS_REGION AWS_DEFAULT_REGION", "endpoint": "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL"},
    "gs": {},
    "az": {"account_name": "AZURE_STORAGE_ACCOUNT_NAME AZURE_STORAGE_ACCOUNT"},
}
_AZURE_KEYS = {"account_key": "AZURE_STORAGE_ACCOUNT_KEY", "sas_token": "AZURE_STORAGE_SAS_TOKEN"}
_SECRETS = (*_S3_KEYS, *_AZURE_KEYS, "client_secret")


@dataclass(frozen=True)
class StorageOptions:
    kind: str  # s3, gs or az
    entries: tuple[tuple[str, str], ...] = field(repr=False)

    @staticmethod
    def read(kind: str, given: Mapping[str, str], env: Mapping[str, str]) -> StorageOptions:
        """The given options under our names, and those that the session's variables, or else the process's, add."""
        found = {_canonical_name(kind, name): value for name, value in given.items()}
        for name, variables in _VARIABLES[kind].items():
            values = (source.get(each) for source in (env, os.environ) for each in variables.split())
            if value := next(filter(None, values), None):
                found.setdefault(name, value)
        # Credentials come from one place, so that a key never meets another's token.
        if found.keys().isdisjoint((*_SECRETS, "anonymous", "role_arn")):
            keys = {"s3": _S3_KEYS, "az": _AZURE_KEYS}.get(kind, {})
            source = env if any(map(env.get, keys.values())) else os.environ
            found |= {name: source[variable] for name, variable in keys.items() if source.get(variable)}
        if ("access_key" in found) != ("secret_key" in found):
            raise SourceError("an access key and a secret key go together, but only one of them is set")
        if "@" in found.get("endpoint", ""):
            raise SourceError("the endpoint holds a login; give access_key and secret_key instead")
        return StorageOptions(kind, tuple(sorted(found.items())))

    def get(self, name: str) -> str | None:
        return dict(self.entries).get(name)

    def flag(self, name: str) -> bool:
        value = (self.get(name) or "false").lower()
        if value not in ("true", "false", "1", "0"):
            raise SourceError(f"the storage option {name} is true or false")
        return value in ("true", "1")

    def seconds(self, name: str, default: float) -> float:
        value = self.get(name) or str(default)
        if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", value):
            raise SourceError(f"the storage option {name} is a number of seconds")
        return float(value)

    @property
    def endpoint(self) -> str | None:
        """The endpoint as a URL."""
        given = self.get("endpoint")
        return given and (given if "://" in given else f"{self.get('scheme') or 'https'}://{given}").rstrip("/")

    @property
    def secrets(self) -> list[str]:
        return [value for name, value in self.entries if name in _SECRETS]


def find_option(kind: str, written: str) -> str | None:
    """Our name for an option."""
    bare = _PREFIX.sub("", re.sub("[-.]", "_", written.lower()))
    return next((name for name, others in _OPTIONS[kind].items() if bare in (name, *others.split())), None)


def _canonical_name(kind: str, written: str) -> str:
    if name := find_option(kind, written):
        return name
    close = difflib.get_close_matches(written.lower(), _OPTIONS[kind], 1)
    hint = f"did you mean '{close[0]}'?" if close else f"they are {', '.join(_OPTIONS[kind])}"
    raise SourceError(f"'{written}' is not a storage option of {kind}://; {hint}")
