"""From a new connection to a known user: TLS, the start-up packet and SCRAM-SHA-256."""

import re
import secrets
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pygwire import StartupRequestCode, messages
from scramp import ScramException, ScramMechanism

from whypending.model.errors import ConfigError
from whypending.model.text import printable
from whypending.sql.client.failures import State
from whypending.sql.server.wire import Channel, FatalError, Message, decode

_MECHANISM = "SCRAM-SHA-256"
_PROTOCOL_3_0 = 3 << 16
_LARGEST_MESSAGE = 10_000


@dataclass(frozen=True, slots=True)
class Login:
    """A client that has proved its password, and the `-c name=value` options that it sent."""

    user: str
    options: dict[str, str]


class Gate:
    """Lets in the users whose passwords it was given."""

    def __init__(self, passwords: Mapping[str, str], tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._scram = ScramMechanism(_MECHANISM)
        try:
            self._verifiers = {user: self._scram.make_auth_info(word) for user, word in passwords.items()}
        except ScramException:
            raise ConfigError(
                "WHYPENDING_SQL_PASSWORD holds a control character, such as a line break. Remove it."
            ) from None
        # An unknown user goes through the same exchange as one with a wrong password.
        self._nobody = self._scram.make_auth_info(secrets.token_hex())

    def admit(
        self, channel: Channel, on_startup: Callable[[dict[str, str]], None]
    ) -> Login | messages.CancelRequest:
        """Raises `FatalError` to turn the client away. `on_startup` sees its options before its password."""
        packet = self._negotiate(channel)
        if _code(packet) == StartupRequestCode.CANCEL_REQUEST:
            return decode(messages.CancelRequest, packet)
        if _code(packet) >> 16 != 3:
            raise FatalError(State.FEATURE_NOT_SUPPORTED, "This is a PostgreSQL endpoint, for protocol 3.")
        if self._tls and not channel.is_encrypted:
            raise FatalError(State.INVALID_AUTHORIZATION, "This endpoint needs TLS. Use sslmode=require.")
        startup = decode(messages.StartupMessage, packet).params
        extensions = [name for name in startup if name.startswith("_pq_.")]
        if extensions or _code(packet) != _PROTOCOL_3_0:
            channel.send(
                messages.NegotiateProtocolVersion(newest_minor=_PROTOCOL_3_0, unrecognized=extensions)
            )
        user = startup.get("user", "")
        options = dict(re.findall(r"-c ?([\w.]+)=(\S*)", startup.get("options", "")))
        on_startup(options)
        try:
            self._authenticate(channel, user)
        except (ScramException, ValueError):
            message = f'password authentication failed for user "{printable(user)}"'
            raise FatalError(State.INVALID_PASSWORD, message) from None
        return Login(user, options)

    def _negotiate(self, channel: Channel) -> bytes:
        """Answer each offer of encryption once, and return the first packet that is not one."""
        offers = {StartupRequestCode.SSL_REQUEST.value, StartupRequestCode.GSSENC_REQUEST.value}
        while (code := _code(packet := channel.read_payload(_LARGEST_MESSAGE))) in offers:
            offers.remove(code)
            tls = self._tls if code == StartupRequestCode.SSL_REQUEST else None
            channel.send_encoded([b"S" if tls else b"N"])
            channel.flush()
            if tls:
                channel.start_tls(tls)
        return packet

    def _authenticate(self, channel: Channel, user: str) -> None:
        server = self._scram.make_server(lambda _: self._verifiers.get(user, self._nobody))
        first = _ask(channel, messages.AuthenticationSASL([_MECHANISM]), messages.SASLInitialResponse)
        if first.mechanism != _MECHANISM:
            raise ValueError(first.mechanism)
        # PostgreSQL clients leave SCRAM's own user name empty, which scramp refuses. It is given one to
        # parse, and then the client's real words, since the proof is computed over those.
        binding, identity, bare = first.data.decode().split(",", 2)
        server.set_client_first(f"{binding},{identity},{re.sub(r'^n=[^,]*', 'n=user', bare)}")
        server.client_first_bare = bare
        challenge = messages.AuthenticationSASLContinue(server.get_server_first().encode())
        server.set_client_final(_ask(channel, challenge, messages.SASLResponse).data.decode())
        channel.send(messages.AuthenticationSASLFinal(server.get_server_final().encode()))


def _code(packet: bytes) -> int:
    return int.from_bytes(packet[:4])


def _ask(channel: Channel, question: messages.PGMessage, answer: type[Message]) -> Message:
    channel.send(question)
    channel.flush()
    letter, payload = channel.read(1), channel.read_payload(_LARGEST_MESSAGE)
    if letter != answer.identifier:
        raise FatalError(State.PROTOCOL_VIOLATION, "Log in with SCRAM-SHA-256 first.")
    return decode(answer, payload)
