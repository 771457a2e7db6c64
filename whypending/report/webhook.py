"""Posts the summary to a Slack-compatible hook. The URL's path is a credential, and is in no message."""

import re
import ssl
from http import HTTPStatus
from urllib.parse import urlsplit

from whypending.model.errors import ConfigError, WhypendingError
from whypending.model.text import printable
from whypending.report import wording
from whypending.report.figures import Report

TIMEOUT_SECONDS = 15

# Some services read mentions and Markdown links whatever `mrkdwn` says. A word joiner breaks both.
_LIVE = re.compile(r"(?<=@)(?=\w)|(?<=\])(?=\()|(?<=:)(?=//)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LOOK_FIRST = "It may have been posted, so look before you post it again."
_REMEDIES = {
    3: "Give the address that it redirects to.",
    4: "Check that the hook still exists and that its URL is whole.",
    5: _LOOK_FIRST,
}


class WebhookError(WhypendingError):
    """The hook cannot be reached or refuses the message."""


class NotPostedError(WebhookError):
    """The hook cannot have posted the message, and may take it later. Only then is another try safe."""


def host_of(url: str) -> str:
    """The part of the URL that may be shown. Raises `ConfigError` if it cannot be posted to."""
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.port != 0 and parts.username is None
        if is_usable and parts.hostname and re.fullmatch(r"[!-~]+", url.strip()):
            return parts.netloc
    except ValueError:
        pass
    raise ConfigError(
        "The webhook is not a URL of the form https://HOST/PATH. Copy it again from the service."
    )


def message(report: Report) -> dict[str, object]:
    lines = [f"{wording.title(report)}: {wording.dates(report)}", *report.caveats]
    lines += [f"\N{BULLET} {sentence}" for sentence in report.summary]
    text = "\n".join(_LIVE.sub("\N{WORD JOINER}", printable(line)).translate(_ENTITIES) for line in lines)
    return {"text": text, "mrkdwn": False, "unfurl_links": False}


def post(report: Report, url: str) -> None:
    """Once, with no retry: a request that timed out may have been posted all the same."""
    from whypending.model import web

    host = host_of(url)
    try:
        # The answer's body and reason are never shown, since either may repeat the path.
        with web.post(url.strip(), json=message(report), timeout=TIMEOUT_SECONDS, stream=True) as response:
            status = response.status_code
    except (OSError, ValueError) as error:
        why = web.cause_of(error)
        if _never_connected(error):
            raise NotPostedError(
                f"Cannot post to the webhook at {host}: {why}. Check the URL and the network."
            ) from None
        raise WebhookError(f"The post to the webhook at {host} failed: {why}. {_LOOK_FIRST}") from None
    answer = f"The webhook at {host} answered HTTP {status}."
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise NotPostedError(f"{answer} Try again later.")
    if status >= HTTPStatus.MULTIPLE_CHOICES:
        raise WebhookError(f"{answer} {_REMEDIES.get(status // 100, '')}")


def _never_connected(error: BaseException | None) -> bool:
    """Only these failures are sure to come before the request is sent. A refused connection is among them."""
    from urllib3.exceptions import ConnectTimeoutError, ProxyError

    if isinstance(error, ConnectTimeoutError | ProxyError | ssl.SSLCertVerificationError):
        return True
    return error is not None and _never_connected(error.__cause__ or error.__context__)
