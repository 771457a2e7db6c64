"""Credentials on the command lines of common clients, which probes and hooks print when they fail.

A long flag such as `--password` says what it holds, and `assignments` finds it. A short one does not:
`-p` is a password to mysql and a port to redis-cli.
"""

import re
from collections.abc import Iterator

from whypending.ingest.redaction import values
from whypending.ingest.redaction.values import QUOTE, Span

# Between two arguments: in a shell line or a Go slice, a JSON or Python array, or a YAML list.
_GAP = rf"(?:(?:{QUOTE},?|,)\s{{0,32}}+(?={QUOTE})|(?:{QUOTE})?\n[ \t]{{0,32}}+- |[ \t]{{1,8}}+)"
_ARGUMENT = rf"""(?:{QUOTE})?[^\s"'\\,]{{1,256}}+{_GAP}"""
_START = r"""(?<=[\s"'])"""


def _flag(flags: str) -> str:
    return rf"{_START}(?:{flags})(?:{_GAP}|=|(?<=[\s\"']-\w))"


def _joined_flag(flag: str) -> str:
    """A flag that prompts for the password unless one follows with no space."""
    return rf"{_START}{flag}(?!{_GAP}|{QUOTE}[\s\])])"


def _after_user(flags: str, separator: str = ":") -> str:
    return rf"""{_flag(flags)}(?:{QUOTE})?[^\s"'{separator}]{{0,128}}+{separator}"""


def _argument(subcommand: str, skipped: int = 0) -> str:
    option = rf"(?:(?:{QUOTE})?--[\w=:/.-]{{1,256}}+{_GAP}){{0,4}}+"
    return rf"{_START}(?:{subcommand}){_GAP}{option}(?:{_ARGUMENT}){{{skipped}}}"


# Each client, and what comes just before a credential on its command line.
_BEFORE_CREDENTIAL = {
    "mysql mysqladmin mysqldump mysqlcheck mysqlimport mysqlshow mysqlsh mariadb mariadb-admin mariadb-dump"
    " mariabackup xtrabackup 7z 7za unrar": _joined_flag("-p"),
    "redis-cli redis-benchmark valkey-cli keydb-cli": (
        f"{_flag('-a')}|{_argument('(?i:auth)')}(?:default{_GAP})?+"
    ),
    "mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat cqlsh cypher-shell rabbitmqadmin"
    " couchbase-cli beeline": _flag("-p"),
    "nodetool": _flag("-pw"),
    # Only its first flag: a later `-p` is ssh's port.
    "sshpass": rf"(?<=sshpass){_GAP}(?:{QUOTE})?-p(?:{_GAP})?",
    # docker, podman, helm, az, oc and others share this subcommand.
    "login": _flag("-p"),
    "sqlcmd bcp isql mosquitto_pub mosquitto_sub ipmitool zip unzip": _flag("-P"),
    "ldapsearch ldapwhoami ldapadd ldapmodify ldapdelete ldappasswd": _flag("-w"),
    "snmpget snmpwalk": _flag("-c|-A|-X"),
    "influx": _flag("-t"),
    "curl": (
        f"{_after_user('-[fsSkLviI]{0,6}[uU]|--user|--proxy-user')}|{_flag('-b|--cookie|--oauth2-bearer')}"
    ),
    "etcdctl ctr": _after_user("--user|-u"),
    "skopeo podman buildah": _after_user("--(?:src-|dest-)?creds"),
    "smbclient rpcclient": _after_user("-U|--user", "%"),
    "openssl": rf"{_START}pass:|{_flag('-k(?![a-z])')}",
    "kubectl oc": rf"{_START}--from-literal(?:=|{_GAP})(?:{QUOTE})?[\w.-]{{1,253}}+=",
    "wandb vault": _argument("login"),
    "rabbitmqctl": _argument("add_user|change_password|authenticate_user", skipped=1),
    "mc": _argument("set", skipped=3),
    "htpasswd": _argument("-[a-zA-Z]{0,3}n[a-zA-Z]{0,3}", skipped=1)
    + "|"
    + _argument("-[A-Zcdms]{0,3}b[A-Zcdms]{0,3}", skipped=2),
    "sqlplus": rf"{_START}\w{{1,64}}+/",
}
_CLIENTS = {client: before for clients, before in _BEFORE_CREDENTIAL.items() for client in clients.split()}
# Text that must be present for a command to hold a credential: a flag, or a client that takes a plain
# argument.
HINTS = (" -", '"-', "'-", "\t-", "login", "-cli", "rabbitmqctl", "alias", "sqlplus")
_WORD = re.compile(r"[\w-]++")
# A command ends at `&&`, a pipe, or the end of a Go slice or a line. A backslash, a comma or a YAML
# list carries it over to the next line.
_REST = r"(?:[^\n&|\]]|\](?!\)| \[)|(?<=[\\,])\n|\n(?=[ \t]{0,32}+- )|&(?!&)|(?<! )\|)*+"
_VARIABLE = re.compile(r"\$(?:[{(]?[A-Z][A-Z_]+|\(cat)[})]?")
# `echo x | docker login --password-stdin`
_PIPED = re.compile(
    r"\b(?:echo|printf) (?:-n )?(?=[^\n|]{1,512}+\|[^\n|]{0,256}?(?:--password-stdin|chpasswd|sudo -S))"
)


def find(text: str, lower: str) -> Iterator[Span]:
    for client in _CLIENTS.keys() & _WORD.findall(text.replace("\\n", " ")):
        before = re.compile(_CLIENTS[client])
        for command in re.finditer(rf"{client}(?![\w-]){_REST}", text):
            position = command.start()
            while match := before.search(text, position, command.end()):
                position = match.end()
                if _is_credential(values.peek(text, position)):
                    yield (found := values.span(text, position))
                    position = max(position, found[1])


def find_piped(text: str, lower: str) -> Iterator[Span]:
    for match in _PIPED.finditer(text):
        if _is_credential(values.peek(text, match.end())):
            yield values.span(text, match.end())


def _is_credential(value: str) -> bool:
    bare = values.plain(value)
    return not (values.is_harmless(value) or bare.startswith("-") or _VARIABLE.fullmatch(bare))
