"""The allowlist of named values that may be shown. Any other parameter, header or option may be a credential."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import quote

# In lower case, and without - and _.
_PUBLIC = {
    "place": """host hostaddr port server servername instancename socket unixsocket database databasename dbname db
        schema currentschema catalog table collection bucket region warehouse path file folder directory dir""",
    "stores": "awsregion awsdefaultregion regionname s3region scheme accountname projectid requesttimeout",
    "login": "user username uid userid role authsource authmechanism authplugin gssapiservicename krbsrvname",
    "ours": "dialect collation sha256 format onerror",
    "client": """driver applicationname fallbackapplicationname appname programname useragent charset encoding
        characterencoding clientencoding timezone servertimezone connectiontimezone sqlmode mode cache""",
    "time": """timeout connecttimeout readtimeout writetimeout logintimeout sockettimeout tcpusertimeout keepalivesidle
        keepalivesinterval connecttimeoutms sockettimeoutms serverselectiontimeoutms timeoutms wtimeoutms maxidletimems
        waitqueuetimeoutms heartbeatfrequencyms localthresholdms maxstalenessseconds""",
    "tls": """ssl tls sslmode sslca sslcapath sslcert sslrootcert sslcrl tlscafile tlscrlfile tlscertificatekeyfile
        encrypt trustservercertificate channelbinding gssencmode sslnegotiation""",
    "replicas": """replicaset readpreference readpreferencetags readconcernlevel w compressors uuidrepresentation
        maxpoolsize minpoolsize targetsessionattrs loadbalancehosts srvservicename""",
    "headers": """accept acceptcharset acceptencoding acceptlanguage cachecontrol contenttype prefer range apiversion
        xapiversion xgithubapiversion""",
    "requests": """page perpage pagesize size limit offset skip top start count sort sortby order orderby direction
        fields select expand include lang language locale version type state status since until from to date year""",
}
_PUBLIC_NAMES = frozenset(" ".join(_PUBLIC.values()).split())
_CREDENTIAL = "pass|pwd|secret|token"
_SWITCHES = ("", "true", "false", "yes", "no", "on", "off", "0", "1")


def is_public(name: str, value: str) -> bool:
    """Whether a value is known to be no secret: by its name, or as it only turns something on or off."""
    if re.sub("[-_ $]", "", name.lower()) in _PUBLIC_NAMES:
        return True
    return value.lower() in _SWITCHES and not re.search(_CREDENTIAL, name, re.IGNORECASE)


def secret_values(parameters: Iterable[tuple[str, str]]) -> list[str]:
    """The values to redact from a driver's messages. A short one, such as a count, would match any message, so it is
    left out.
    """
    hidden = ((name, value) for name, value in parameters if value and not is_public(name, value))
    return [value for name, value in hidden if len(value) > 3 or re.search(_CREDENTIAL, name, re.IGNORECASE)]


def redact(message: str, secrets: Iterable[str]) -> str:
    """A driver's message with stars for each secret, as it is or as a URL spells it."""
    spellings = {spelling for secret in filter(None, secrets) for spelling in (secret, quote(secret, safe=""))}
    for spelling in sorted(spellings, key=len, reverse=True):  # one may be part of another
        message = message.replace(spelling, "***")
    return message
