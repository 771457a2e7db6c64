"""Credentials that are recognisable alone: keys in PEM form, JWTs, and tokens with a vendor's prefix."""

import re
from collections.abc import Iterator

from whypending.ingest.redaction.values import Span

PEM = (
    r"(?s)(-----BEGIN [A-Z0-9 ]{0,40}-----.*?(?:-----END [A-Z0-9 ]{0,40}-----|\Z)"
    # The tail of a log can start inside a key.
    r"|\A[A-Za-z0-9+/=\s]++-----END [A-Z0-9 ]{0,40}-----)"
)

# Ordinary names do not start like these, so whatever follows is a token.
_PREFIXES = {
    "1Password": "ops_eyJ",
    "age": "AGE-SECRET-KEY-",
    "Alibaba": "LTAI",
    "Amazon Bedrock": "bedrock-api-key-Y",
    "Artifactory": "AKCp cmVmd",
    "Clojars": "CLOJARS_",
    "DigitalOcean": "doo_v1_ dop_v1_ dor_v1_",
    "Docker": "dckr_pat_ dckr_oat_",
    "Doppler": "dp.pt. dp.st. dp.sa. dp.ct.",
    "Duffel": "duffel_live_ duffel_test_",
    "Dynatrace": "dt0c01.",
    "Flutterwave": "FLWSECK- FLWSECK_TEST-",
    "Fly.io": "fo1_ fm1a_ fm1r_ fm2_",
    "GitHub": "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
    "GitLab": "glpat- glptt- gldt- glrt- glft- glcbt- glffct- glimt- gloas- glsoat- GR1348941",
    "Google": "AIza ya29. GOCSPX-",
    "Grafana": "glsa_",
    "Heroku": "HRKU-",
    "Linear": "lin_api_",
    "New Relic": "NRAK- NRII- NRJS-",
    "NVIDIA": "nvapi-",
    "OpenShift": "sha256~",
    "PlanetScale": "pscale_tkn_ pscale_oauth_ pscale_pw_",
    "Postman": "PMAK-",
    "PyPI": "pypi-AgE",
    "Sendinblue": "xkeysib-",
    "Sentry": "sntrys_ sntryu_",
    "SettleMint": "sm_aat_ sm_pat_ sm_sat_",
    "Shippo": "shippo_live_ shippo_test_",
    "Shopify": "shpat_ shpca_ shppa_ shpss_",
    "Slack": "xoxa- xoxb- xoxe- xoxe.xox xoxo- xoxp- xoxr- xoxs-",
    "Square": "sq0atp- sq0csp-",
    "Stripe": "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_",
    "Weights & Biases": "wandb_v1_",
}
# A name or a variable may start like these, so what follows must also look random.
_SHORT_PREFIXES = {
    "Adobe": "p8e-",
    "Amazon Bedrock": "ABSK",
    "Anthropic, OpenAI and others": "sk-",
    "Atlassian": "ATATT3",
    "Cloudflare": "v1.0-",
    "EasyPost": "EZAK EZTK",
    "Facebook and Square": "EAAA EAAC EAAM",
    "Frame.io": "fio-u-",
    "GitLab": "glagent-",
    "Grafana": "glc_",
    "Groq": "gsk_",
    "Harness": "pat. sat.",
    "Hugging Face": "hf_ api_org_",
    "Infracost": "ico-",
    "Intra 42": "s-s4t2",
    "LangSmith": "lsv2_",
    "Notion": "ntn_",
    "npm": "npm_",
    "Octopus Deploy": "API-",
    "Perplexity": "pplx-",
    "Prefect": "pnu_",
    "Pulumi": "pul-",
    "ReadMe": "rdme_",
    "Replicate": "r8_",
    "RubyGems": "rubygems_",
    "Scalingo": "tk-us-",
    "SendGrid": "SG.",
    "Sourcegraph": "sgp_",
    "Tailscale": "tskey-",
    "Typeform": "tfp_",
    "Vault": "hvs. hvb. hvr.",
    "xAI": "xai-",
}
# Tokens that are known by their whole shape.
_SHAPES = {
    "JWT": r"(?:eyJ[\w-]{8,}+|ey[\w-]{16,}+(?=\.ey))(?:\.[\w/-]*+){1,4}",
    "JSON or a JWT in base64": r"(?:eyJ|ZXlK)[\w+/=-]{32,}+",
    "PEM in base64": r"LS0tLS1CRUdJTi[\w+/=]++",
    "1Password": r"A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}",
    "Airtable": r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    "Authress": r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}+",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}\b",
    "ClickHouse Cloud": r"4b1d(?=[a-z0-9]{0,37}[A-Z])[A-Za-z0-9]{38}\b",
    "Databricks": r"dapi[0-9a-f]{32}(?:-\d)?",
    "Entra ID": r"[\w~.]{1,3}\dQ~[\w~.-]{30,}+",
    "Facebook": r"\d{15,16}[|%][\w-]{27,}+",
    "MaxMind": r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",
    "Slack": r"xapp-\d-[\w-]{10,}+",
    "Telegram": r"\d{8,10}:AA[\w-]{33}",
    "Terraform Cloud": r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]++",
    "Twilio": r"SK[0-9a-fA-F]{32}\b",
    "Vault, before 1.10": r"s\.(?!(?:[A-Z]?[a-z]{2,}+)++\d*+\b)[A-Za-z0-9]{24}\b",
}


def _any_of(prefixes: dict[str, str]) -> str:
    return "|".join(re.escape(prefix) for listed in prefixes.values() for prefix in listed.split())


_REST = r"(?:[\w+/=-]|\.{1,2}(?=[\w=-]))"
_RANDOM = r"(?=[\w+/=.-]{0,48}?(?:[A-Za-z0-9]{24}|[a-z][A-Z][a-z]?[A-Z0-9]|[A-Z][a-z]?[0-9][a-z][A-Z]))"
_FORMS = (
    rf"(?:(?:{_any_of(_PREFIXES)}){_REST}{{8,}}+|(?:{_any_of(_SHORT_PREFIXES)}){_RANDOM}{_REST}{{20,}}+"
    rf"|sk-(?=[\w-]{{0,40}}[A-Z])[\w-]{{20,}}+|{'|'.join(_SHAPES.values())})"
)
# A token may follow an escaped newline or a URL-encoded character. Matching the separator before it is
# several times faster than a lookbehind at every letter. The lookahead skips words shorter than the shortest
# token (12 characters) before all the forms are tried.
_TOKEN = re.compile(rf"[^\w-](?:|(?<=\\)[nt]|(?<=%)[23][0-9A-F])(?=\w[^ \"']{{11}})({_FORMS})")


def find(text: str) -> Iterator[Span]:
    padded, position = f" {text}", 0
    while token := _TOKEN.search(padded, position):
        start, end = token.span(1)
        yield start - 1, end - 1
        # The token's last character may be the separator before the next token.
        position = end - 1
