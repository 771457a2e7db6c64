"""Posts the summary to a Slack-compatible hook. The URL's path is a credential, and is in no message."""

import http.client
import json
import re
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from whypending.model.errors import ConfigError, WhypendingError
from whypending.model.text import printable
from whypending.report import wording
from whypending.report.figures import Report

TIMEOUT_SECONDS = 15

# Some services read mentions and Markdown links whatever `mrkdwn` says. A word joiner breaks both.
_LIVE = re.compile(r"(?<=@)(?=\w)|(?<=\])(?=\()|(?<=:)(?=//)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_REMEDIES = {
    3: "Give the address that it redirects to.",
    4: "Check that the hook still exists and that its URL is whole.",
    5: "Try again later.",
}


class WebhookError(WhypendingError):
    """The hook cannot be reached or refuses the message."""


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
        remedy = _REMEDIES.get(5 if error.code == 429 else error.code // 100, "")
        raise WebhookError(f"The webhook at {host} answered HTTP {error.code}. {remedy}") from None
    except (OSError, http.client.HTTPException, UnicodeError) as error:
        cause = getattr(error, "reason", error)
        why = "it took too long" if isinstance(cause, TimeoutError) else getattr(cause, "strerror", None)
        raise WebhookError(
            f"Cannot post to the webhook at {host}: {why or 'it gave no HTTP answer'}. "
            "Check the URL and the network."
        ) from None
