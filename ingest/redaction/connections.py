"""Credentials in URLs, connection strings, HTTP headers and SQL statements.

In each pattern the last group that matched is the credential.
"""

from whypending.ingest.redaction.values import QUOTE

USERINFO = r"://([^\s/@:\"']*+:(?!\d+/)[^\s\"']{1,256}|[^\s/@:\"']++)@(?!sha\d+:)(?=[\w\[])"
# With no scheme: Go's MySQL driver, Oracle's, and `user:password@host:port`.
DSN = (
    r"(?<![\w.-])[\w.-]++:(?!//)([^\s@]{1,256}+)@(?:(?:tcp|unix)\(|(?!sha\d+:)[\w.-]{1,253}+:\d{2,5}\b)"
    r"|(?<=oracle:)(?:thin|oci):\w{1,128}+/([^\s@]{1,256}+)@"
)
QUERY = (
    r"(?i)(?:[?&;]|\\u0026)(?:sig|key|code|auth|jwt|verify|hmac|policy|awsaccesskeyid|googleaccessid)="
    r"([^\s&\"'\\]++)"
)
# Whoever has the path of one of these can post to it.
WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/|webhook\.office\.com/webhookb2/"
    r"|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)([\w/@:+-]++)"
)

_HEADER_IS = rf"(?:{QUOTE})?[ \t]?(?:=>|[:=])[ \t]{{0,4}}+(?:\[\]string\{{|\[(?!redacted\]))?+(?:{QUOTE})?+"
_SCHEME = r"(?i:bearer|basic|token|digest|negotiate|ntlm|oauth|ssws|bot|splunk|[a-z-]{0,16}key) "
# A credential contains a digit, `=`, `_` or inner capitals, which rules out "authorization: failed".
AUTHORIZATION = (
    rf"(?i:authorization){_HEADER_IS}(?:{_SCHEME})?+"
    r"(?=[^\s\"'\\\]]{0,64}(?:[\d=_]|[a-z][A-Z]{2}))([^\s\"'\\\]]++)"
)
# Skip an ordinary short word after the scheme, as in "no basic auth credentials".
SCHEME = r"\b(?i:bearer|basic) {1,4}(?![A-Z]?[a-z]{1,15}(?![\w+/=~-]))([\w.+/=~-]{8,}+)"

_COOKIE = r"""[^\s"'\\\];=]{1,256}+=(?:\\?"[^\s";\\]{1,4096}+\\?"|[^\s"'\\\];]*+)"""
COOKIES = (
    rf"(?i:cookie){_HEADER_IS}"
    rf"""((?:\[redacted\]|{_COOKIE}|(?=[^\s"'\\\]]{{0,64}}[\d_])[^\s"'\\\];]++)(?:;? ?{_COOKIE})*+)"""
)
SQL_PASSWORD = r"""(?i:identified (?:with \w{1,32} )?by) (\\?'[^'\n]{1,256}+'|\\?"[^"\n]{1,256}+")"""
