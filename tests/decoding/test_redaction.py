"""Every secret here is made up, and those with a vendor's prefix are put together from parts."""

import random
from datetime import UTC, datetime

import msgspec
import pytest

from whypending.ingest.redaction import (
    MASK,
    MAX_MESSAGE_CHARS,
    MAX_TAIL_CHARS,
    REDACTED_FIELDS,
    redact,
    redact_message,
    redact_records,
    redact_tail,
    redact_value,
)
from whypending.model import packed
from whypending.model.records import (
    EventRecord,
    GroupRecord,
    NodeRecord,
    ObjectRecord,
    PodRecord,
    Rejected,
)
from whypending.simulate import STORIES, Simulation, story_fleet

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

# The place of the credential is marked `§`. It is masked even if it is short and has no prefix.
COMMANDS = [
    'Liveness probe failed: command "redis-cli -a § ping" timed out',
    "redis-cli -h mongo -p 6379 --no-auth-warning -a '§ x' ping",
    "redis-cli AUTH §",
    "redis-cli auth default §",
    "Exec lifecycle hook ([sh -c mysql -uroot -p§]) for Container",
    "/usr/bin/mysqladmin ping -h db -p'§'",
    'mysql -e "select 1; select 2" -p§',
    "mysqldump \\\n  -p§ shop",
    '["mysql","-uroot","-p§"]',
    '["redis-cli", "-a", "§", "ping"]',
    r"{\"command\":[\"redis-cli\",\"-a\",\"§\"]}",
    '[]string{"mongosh", "-u", "root", "-p", "§"}',
    "Command '['app', '--password', '§']' returned 1",
    "command:\n- redis-cli\n- -a\n- §",
    "args:\n  - --db-password\n  - §",
    "[app --db-pass §]",
    "curl -u admin:§ https://example.com",
    "curl -fsSu 'admin:§' https://example.com",
    "curl --user=admin:§ example.com",
    "curl -b 'id=§' example.com",
    "etcdctl --user root:§ endpoint health",
    "sshpass -p § ssh -p 22 host",
    "docker login -u me -p § registry.example.com",
    "echo § | helm registry login --password-stdin r.example.com",
    "sqlcmd -S db -U sa -P § -Q 'select 1'",
    "sqlplus -s scott/§@db",
    "ldapsearch -x -D cn=admin -w §",
    "smbclient //files/a -U me%§",
    "openssl rsa -passin pass:§",
    "keytool -list -storepass §",
    "kubectl create secret generic db --from-literal=url=§",
    "wandb login --relogin §",
    "rabbitmqctl add_user app §",
    "mc alias set store https://s3.example.com me §",
    "htpasswd -bc users me §",
    "redis-server --requirepass §",
]
SETTINGS = [
    "export DB_PASS=§ OTHER=1",
    "WANDB_KEY=§",
    "{user: me, password: §}",
    "a_token=abc,b_token: §",
    "mysql -pabc;password: §",
    "SECRET_KEY_BASE=§",
    "PGPASSWORD=§ psql",
    "REDISCLI_AUTH=§",
    "GITHUB_PAT=§",
    "DB_PASSWORD_2=§",
    "PASSWORD_FOR_REPLICA=§",
    "DB_PASS=a&b;§ next",
    r"starting\nDB_PASS=§\nready",
    "    DB_PASSWORD:          §",
    "ENV DB_PASSWORD §",
    "aws configure set aws_secret_access_key §",
    "machine example.com login me password §",
    "-Dspring.datasource.password=§",
    "client-key-data: §",
    "stripeKey: §",
    "dbPass: §",
    "password: |\n  first\n  §\nuser: me",
    "'password' => '§'",
    'password := "§"',
    'environ["DB_PASS"] = "§"',
    "password=b'§'",
    r'{"password":"a\"§"}',
    r"{\\\"password\\\":\\\"§\\\"}",
    '{"auths":{"r.example.com":{"auth":"§"}}}',
    "next=%2Flogin%3Fpassword%3D§",
]
DOCUMENTS = [
    '{"name":"DB_PASSWORD","value":"§"}',
    '{"value": "§", "name": "DB_PASSWORD"}',
    r"{\"name\":\"WANDB_KEY\",\"value\":\"§\"}",
    "{'name': 'HF_TOKEN',\n 'value': '§'}",
    "env:\n- name: DB_PASSWORD\n  value: §\n- name: MODE",
    "- value: §\n  name: DB_PASS",
    "EnvVar{Name:DB_PASSWORD,Value:a §,ValueFrom:nil,}",
    'core.EnvVar{Name:"API_TOKEN", Value:"§", ValueFrom:(*core.EnvVarSource)(nil)}',
    "[{MODE fast nil} {DB_PASSWORD § nil}]",
    "[('DB_PASS', '§')]",
    "ParameterKey=DBPassword,ParameterValue=§",
    "<password>§</password>",
    '<wsse:Password Type="text">§</wsse:Password>',
    "<secretKey><![CDATA[§]]></secretKey>",
    '<add key="ClearTextPassword" value="§" />',
    "<name>fs.s3a.secret.key</name>\n<value>§</value>",
    '<entry key="password">§</entry>',
    "data:\n  user: me\n  url: §\nkind: Secret",
    '{"kind":"Secret","stringData":{"url":"§"}}',
]
CONNECTIONS = [
    "Cookie: theme=dark; id=§",
    "Cookie: [redacted]; id=§",
    "map[Cookie:[a=1; b=§]]",
    'http.Header{"Authorization":[]string{"ApiKey §"}}',
    "Proxy-Authorization: NTLM §",
    "Ocp-Apim-Subscription-Key: §",
    "map[X-Api-Key:[§]]",
    "Server=db;Uid=me;Pwd={a;§};",
    "host=db user=me pass=§ sslmode=require",
    "jdbc:oracle:thin:scott/§@db:1521/x",
    "dial me:§@db.example.com:5432 failed",
    "CREATE USER app IDENTIFIED BY '§'",
    "ALTER ROLE app WITH PASSWORD '§'",
    "https://example.webhook.office.com/webhookb2/a@b/IncomingWebhook/§/c",
    "https://discord.com/api/webhooks/1/§",
]
FORMS = COMMANDS + SETTINGS + DOCUMENTS + CONNECTIONS
PREFIXES = [
    ("sk", "_live_"), ("rk", "_test_"), ("gl", "rt-"), ("gl", "sa_"), ("np", "m_"), ("hv", "s."), ("S", "G."),
    ("do", "p_v1_"), ("sh", "pat_"), ("sha", "256~"), ("GOC", "SPX-"), ("AGE-SECRET", "-KEY-1"), ("gs", "k_"),
    ("py", "pi-AgE"), ("abc8", "Q~"), ("LS0tLS1", "CRUdJTi"), ("wandb", "_v1_"), ("sk", "-ant-api03-"),
]  # fmt: skip

HARMLESS = [
    "start.sh: line 3: DB_PASSWORD: unbound variable",
    "had untolerated taint(s) [{team: ml} {token: gpu}]",
    "Signatures couldn't be verified because the public key is not available: NO_PUBKEY A1B2C3D4",
    "couldn't find key DB_PASSWORD in Secret ml/db2-credentials",
    'secret "s3creds1" not found; secret s3creds1 is missing',
    "references non-existent secret key: password",
    'MountVolume.SetUp failed for volume "ssh-key" : object "ml"/"db-pass" not registered',
    "Reissued from pod/forward-pass: 0/3 nodes are available",
    "pod oauth2-auth: 0/3 nodes are available",
    '{"topologyKey":"kubernetes.io/hostname"} TOPOLOGY_KEY=zone key=a100-80gb',
    "jobset.sigs.k8s.io/job-key=0fd85b2eac857da00fd85b2eac857da00fd85b2e",
    '{"effect":"NoSchedule","key":"token","value":"gpu"}',
    "Taint{Key:secret,Value:gpu,Effect:NoSchedule,TimeAdded:<nil>,}",
    "had untolerated taint {example.com/api-key: a1b2c3d4e5}, had untolerated taint {DB_PASS: x}",
    "EnvVar{Name:DB_PASSWORD,Value:,ValueFrom:&EnvVarSource{FieldRef:nil,SecretKeyRef:nil,},}",
    "VolumeSource{Secret:nil,NFS:nil,}",
    '{"name":"MODE","value":"fast"} <name>trainer</name> <Key>models/a1.bin</Key>',
    "SECRET_NAME=db TOKEN_FILE=/run/token MAX_TOKENS=512 TOKENIZERS_PARALLELISM=on pad_token_id=2",
    "Access denied for user 'root'@'localhost' (using password: YES)",
    'password authentication failed for user "app"',
    "[mysql -h db -P 3306 -p shop] [redis-cli -p 6379 ping] [mkdir -p /data] [ls -a /data]",
    '["mysql","-p","shop"]',
    'redis-cli -a "$REDIS_PASSWORD" ping; mysqladmin -p${ROOT_PASSWORD} status',
    "docker run -u 1000:1000 -p 8080:80 app",
    "pods pul-request-builder-7d9f8c6b5-x2x4z, xai-explainer-training-job-0 and npm_config_cache_directory",
    'pulling image "example.com/app:v1.0-20260101-release-candidate@sha256:0fd85b2eac857da0"',
    "Failed to load key: InvalidKeyPair.NotFound; auth: Unauthorized; KeyError: 'layer1.weight'",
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


@pytest.mark.parametrize("secret", ["hunter2x", SECRET])
@pytest.mark.parametrize("form", FORMS)
def test_a_credential_is_known_by_what_stands_before_it(form, secret):
    masked = redact(form.replace("§", secret))
    assert secret not in masked
    assert masked[:3] == form[:3]


@pytest.mark.parametrize("parts", PREFIXES)
@pytest.mark.parametrize("sentence", ["using {} now", "got '{}'.", "one\\n{}"])
def test_a_token_is_known_by_its_prefix(parts, sentence):
    assert redact(sentence.format("".join(parts) + SECRET)) == sentence.format(MASK)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("hook ([sh -c mysql -uroot -pabc]) failed", "hook ([sh -c mysql -uroot -p§]) failed"),
        ('command "redis-cli -a abc ping" timed out', 'command "redis-cli -a § ping" timed out'),
        ("sshpass -p abc ssh -p 22 host", "sshpass -p § ssh -p 22 host"),
        ("curl -u admin:abc https://db/x: 401", "curl -u admin:§ https://db/x: 401"),
        ("Pwd=abc;Database=shop", "Pwd=§;Database=shop"),
    ],
)
def test_only_the_credential_goes(text, masked):
    assert redact(text) == masked.replace("§", MASK)


def test_redacting_twice_changes_nothing_more():
    choose = random.Random(1)
    texts = [form.replace("§", "hunter2x") for form in FORMS] + [leak.format(SECRET) for leak in LEAKS]
    texts += [*HARMLESS, MASK]

    def fragment():
        text = choose.choice(texts)
        start = choose.choice([0, choose.randrange(len(text))])
        return text[start : choose.choice([None, start + choose.randrange(30)])] + choose.choice(" \n\"',=:;")

    for _ in range(3000):
        text = "".join(fragment() for _ in range(choose.randint(1, 5)))
        once = redact(text)
        assert redact(once) == once, text
        # Giving up on a text, by masking all of it, would pass the check above too.
        assert once != MASK or "-----" in text, text


@pytest.mark.parametrize(
    ("shorten", "limit"), [(redact_message, MAX_MESSAGE_CHARS), (redact_tail, MAX_TAIL_CHARS)]
)
def test_a_cut_text_is_not_changed_again_wherever_the_cut_falls(shorten, limit):
    middle = " oauth token: unexpected status, password=abc "
    for shift in range(len(middle)):
        padding = " " * (limit - shift)
        once = shorten(padding + middle + padding)
        assert len(once) <= limit
        assert shorten(once) == once


def test_a_label_is_masked_by_its_key_only_where_that_is_sure():
    assert redact_value("example.com/DB_PASS", "abc") == MASK
    assert redact_value("jobset.sigs.k8s.io/job-key", "0fd85b2eac857da0") == "0fd85b2eac857da0"


@pytest.mark.parametrize(
    ("field", "stored"),
    [
        ("labels", "app=web,db-password=§,tier=gpu"),
        ("annotations", "note=DB_PASS%3D§ failed%2C twice,other=a%3Db"),
        ("taints", "a=DB_PASS=§:NoSchedule,token=gpu:NoExecute"),
        ("tolerations", ":,a:NoSchedule,b=DB_PASS=§:"),
        ("affinity", "api-token In §|§,gpu Exists;pool In x"),
        ("topology_rules", "affinity\tzone\tapp=web,password=§,secret In §\nspread\tzone\t"),
        ("conditions", "A\tTrue\tB\t2026-01-01T00:00:00Z\tmysql -p§\nC\tFalse\t\t\tfine"),
    ],
)
def test_a_packed_field_keeps_its_form(field, stored):
    redacted = REDACTED_FIELDS[field](stored.replace("§", "hunter2x"))
    assert redacted == stored.replace("§", MASK)
    assert REDACTED_FIELDS[field](redacted) == redacted


def test_a_key_that_is_cut_short_does_not_swallow_the_next_condition():
    stored = "A\tTrue\t\t\t-----BEGIN PRIVATE" + " KEY----- abc\nB\tFalse\tWhy\t\t"
    assert [each.type for each in packed.conditions(REDACTED_FIELDS["conditions"](stored))] == ["A", "B"]


def test_every_message_of_every_record_is_redacted_and_the_input_is_left_alone():
    at, leak = datetime(2026, 1, 1, tzinfo=UTC), "redis-cli -a hunter2x"
    blanks = [
        EventRecord(cluster="c", uid="u", first_seen=at, last_seen=at),
        PodRecord(cluster="c", uid="u"),
        NodeRecord(cluster="c", uid="u"),
        ObjectRecord(cluster="c", uid="u", kind="Job"),
        GroupRecord(cluster="c", uid="u", observed_at=at),
        Rejected(cluster="c", source="s", position="1", error=""),
    ]
    places = [
        (blank, field)
        for blank in blanks
        for field in blank.__struct_fields__
        if field.endswith(("message", "error", "excerpt", "conditions", "image")) and field != "node_image"
    ]
    records = [msgspec.structs.replace(blank, **{field: leak}) for blank, field in places]
    assert redact_records(records) == [
        msgspec.structs.replace(blank, **{field: f"redis-cli -a {MASK}"}) for blank, field in places
    ]
    assert all("hunter2x" in repr(record) for record in records)


def test_nothing_that_the_simulated_clusters_say_is_masked():
    for seed, story in enumerate(STORIES.values()):
        fleet = story_fleet(story.name, story.providers[seed % len(story.providers)], seed=seed)
        records = [record for chunk in Simulation(fleet).records() for record in chunk]
        assert redact_records(records) == records
        assert MASK.encode() not in msgspec.json.encode(records), story.name
