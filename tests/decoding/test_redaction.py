import pytest

from whypending.ingest.redaction import MASK, MAX_MESSAGE_CHARS, redact, redact_message, redact_tail

SECRET = "Zq7x2Lm9Pw4Kt8Vb3Nc6Rd1Yh5Js0Fg"

LEAKS = [
    "dial postgres://app:{}@db:5432/x failed",
    "dial redis://:{}@cache failed",
    "clone https://{}@git.example.com/a.git",
    "dial amqp://app:a@b/{}@mq/x",
    "open app:{}@tcp(db:3306)/x",
    'Get "https://b.example.com/m?X-Amz-Signature={}&X-Amz-Date=1": 403',
    "https://a.blob.example.com/c?sv=2022&sig={}%3D",
    "https://a.example.com/v1?key={}",
    "Authorization: Bearer {}",
    'headers: {{"Authorization": "Basic {}=="}}',
    "map[Authorization:[Token {}]]",
    "Cookie: session={}",
    "invalid bearer {}",
    "token eyJhbGciOiJSUzI1NiJ9.{}.abc expired",
    "key AIza{}abcd is invalid",
    "using ghp_{}",
    "using hf_{}",
    "using sk-proj-{}",
    "password={}",
    "DB_PASSWORD: {}",
    "password: {} was refused",
    "mount -o user=a,password={},ro",
    'AWS_SECRET_ACCESS_KEY="{} more"',
    '{{"client_secret":"{}"}}',
    '{{\\"apiKey\\": \\"{}\\"}}',
    "AccountName=a;AccountKey={}==;",
    "run --api-key {} failed",
    "the secret token={}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN PRIVATE KEY-----\n{}",
    "{}\n-----END PRIVATE KEY-----",
]

HARMLESS = [
    'MountVolume.SetUp failed for volume "a" : secret "alertmanager" not found',
    'MountVolume.SetUp failed for volume "db-secret" : secret "db" not found',
    "Reissued from pod/fetch-token: 0/3 nodes are available",
    "cannot get credentials: NoCredentialProviders: no valid providers in chain",
    "couldn't find key password in Secret ml/db",
    "1 node(s) had untolerated taint {secret: true}, 2 node(s) had taint {token: gpu}, that the pod",
    "did not tolerate token=gpu:NoSchedule; did not tolerate taint (taint=nvidia.com/gpu=present:NoSchedule)",
    "failed to authorize: failed to fetch oauth token: unexpected status: 401 Unauthorized",
    "failed to fetch anonymous token: Get https://auth.example.com/token?scope=a&service=b: timeout",
    "pull access denied, authorization failed: no basic auth credentials",
    "failed to sync secret cache: timed out waiting for the condition",
    'failed to get secret: secrets "db" not found',
    "docker-pullable://registry.example.com:5000/app@sha256:0fd85b2eac857da0",
    "docker://nginx@sha256:0fd85b2eac857da0",
    "unattached volumes=[default-token-whr4b log]: timed out",
    "incompatible requirements, key karpenter.sh/capacity-type, key=topology.kubernetes.io/zone",
    "Successfully assigned ml/task-sk-learn-regression-training-0 to gke-asia-pool",
]


@pytest.mark.parametrize("template", LEAKS)
def test_credentials_are_masked_once_and_for_all(template):
    masked = redact(template.format(SECRET))
    assert SECRET not in masked
    assert MASK in masked
    assert redact(masked) == masked


@pytest.mark.parametrize("text", HARMLESS)
def test_what_classification_reads_is_left_alone(text):
    assert redact(text) == text


def test_a_plain_word_is_masked_when_it_is_a_password():
    assert redact("login failed, password: swordfish") == f"login failed, password: {MASK}"


def test_the_host_and_the_error_survive():
    assert redact(f"https://a:{SECRET}@db/x: 403 Forbidden") == f"https://{MASK}@db/x: 403 Forbidden"


def test_cutting_never_parts_a_secret_from_its_key():
    assert len(redact_message("x" * 20_000)) == MAX_MESSAGE_CHARS
    assert "Zq7" not in redact_tail(f"password={SECRET * 200} end")
