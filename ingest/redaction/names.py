"""How surely the name of a setting, flag or header says that its value is a credential."""

import re
from enum import IntEnum
from functools import lru_cache

from whypending.ingest.redaction import values


class Secrecy(IntEnum):
    NONE = 0
    # A bare `key`, which is nearly always that of a label or a taint.
    UNLIKELY = 1
    # Such as `stripeKey` or `auth`: masked only if the value looks like a secret.
    POSSIBLE = 2
    CERTAIN = 3


# Every name that is not `NONE` holds one of these, in lower case.
HINTS = (
    "pass",
    "pw",
    "secret",
    "token",
    "cred",
    "signature",
    "key",
    "auth",
    "psk",
    "salt",
    "_pat",
    "sess",
    "bundle_",
)

_CERTAIN = re.compile(
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credentials?|signature"
    r"|(?:store|key|require|ssh|db|root|admin|user|bind|src|dest)pass|masterauth"
    r"|(?:api|access|account|private|secret|license|encryption|master|auth|signing)_?key(?:_?id)?"
    # A kubeconfig's key, and Bundler's login for a host.
    r"|client_key_data|^bundle_\w+__(?:com|org|io|net))$"
)
# These are ordinary words too, as in `forward-pass` and `oauth2-auth`.
_POSSIBLE = re.compile(
    r"(?:(?:^|_)(?:pass|pw|psk|creds?|auth|salt|passcode|passwords|secrets)|_pat|_keys?|[a-z]{2}(?<!mon|tur|hot)key"
    r"|sess(?:ion)?_?id|_session)$"
)
# Endings that say which copy or encoding of a credential this is.
_VARIANT = re.compile(
    r"(?:_?\d+|_(?:base|data|value|string|str|text|plain|raw|hash|hex|enc|encoded|b|v|json|pem"
    r"|old|new|prod|production|staging|dev|test))+$"
)
_NOT_A_SECRET_KEY = re.compile(
    r"(?:topology|label|taint|toleration|selector|annotation|node|pool|job|group|pub|public|host|gpg|cache"
    r"|partition|sort|primary|foreign|routing|object|s_3|idempotency|metric|config|map|lock|tag|kms)_?keys?$"
)
_WITHIN = re.compile(r"(?:^|_)(?:passw(?:or)?d|passphrase|secret|token|api_?key)_")
# `TOKEN_FILE` and `SECRET_NAME` say where a credential is, or something else about it.
_ABOUT = re.compile(
    r"_(?:name|namespace|file|path|dir|url|uri|endpoint|host|port|id|ids|arn|ref|type|mode|method|provider"
    r"|backend|store|engine|header|prefix|version|ttl|timeout|expiry|expiration|seconds|length|len|size|limit"
    r"|count|budget|policy|enabled|required|user|username|audience|issuer|env|var)$"
)
_BREAK = re.compile(r"[-. ]|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Za-z])(?=\d)")
_LONGEST_NAME = 64


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Secrecy:
    name = name[-_LONGEST_NAME:].lstrip("-")
    words = _BREAK.sub("_", name).lower()
    stem = _VARIANT.sub("", words)
    if _CERTAIN.search(words) or _CERTAIN.search(name.lower()):
        return Secrecy.CERTAIN
    if stem == "key":
        return Secrecy.UNLIKELY
    if _NOT_A_SECRET_KEY.search(stem):
        return Secrecy.NONE
    # Kubernetes allows no underscore or capital in an object's name, so this is a setting.
    is_setting = "_" in name or name.isupper()
    if _CERTAIN.search(stem):
        return Secrecy.CERTAIN if is_setting else Secrecy.POSSIBLE
    if _POSSIBLE.search(stem):
        is_password = stem.endswith(("pass", "pw")) and (is_setting or not name.islower())
        return Secrecy.CERTAIN if is_password or (name.isupper() and "_" in name) else Secrecy.POSSIBLE
    if is_setting and _WITHIN.search(words) and not _ABOUT.search(stem):
        return Secrecy.CERTAIN if name.isupper() else Secrecy.POSSIBLE
    return Secrecy.NONE


def holds_credential(name: str, value: str) -> bool:
    """Whether to mask `value`, given that it is the value of `name` and not merely the next word."""
    level = secrecy(name)
    if level is Secrecy.NONE or values.is_harmless(value):
        return False
    if level is Secrecy.CERTAIN or is_short_for_password(name):
        return True
    return values.looks_secret(value, 20 if level is Secrecy.UNLIKELY else 7)


def is_short_for_password(name: str) -> bool:
    return name.lower().endswith(("pass", "pw"))
