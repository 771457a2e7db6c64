"""Posts the summary to a Slack-compatible hook. The URL's path is a credential, and is in no message."""

import http.client
import json
import re
import urllib.error
import urllib.request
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


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST turns into a GET, which would succeed and post nothing."""

    def redirect_request(self, *_request: object, **_details: object) -> None:
        return None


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
    host = host_of(url)
    headers = {"Content-Type": "application/json", "User-Agent": "whypending"}
    request = urllib.request.Request(url.strip(), json.dumps(message(report)).encode(), headers)
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as error:
        # Neither the body nor the reason is shown, since either may repeat the path.
        error.close()
        answer = f"The webhook at {host} answered HTTP {error.code}."
        if error.code == HTTPStatus.TOO_MANY_REQUESTS:
            raise NotPostedError(f"{answer} Try again later.") from None
        raise WebhookError(f"{answer} {_REMEDIES.get(error.code // 100, '')}") from None
    except (urllib.error.URLError, UnicodeError) as error:
        # urllib wraps only what goes wrong before the whole request has been sent.
        why = _why(getattr(error, "reason", error))
        raise NotPostedError(
            f"Cannot post to the webhook at {host}: {why}. Check the URL and the network."
        ) from None
    except (OSError, http.client.HTTPException) as error:
        raise WebhookError(
            f"The summary was sent to the webhook at {host}, but {_why(error)}. {_LOOK_FIRST}"
        ) from None


def _why(cause: object) -> str:
    if isinstance(cause, TimeoutError):
        return "it took too long"
    return getattr(cause, "strerror", None) or "it gave no HTTP answer"
