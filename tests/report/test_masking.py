"""What is masked, what is left alone, and that no quotation brings a secret back."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oat._data.diagnosis import Comparison, Diagnosis, Difference, Evidence, Pairing, Quote, StepDiagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import MASK, Masker
from oat._data.runs import Call, Run, Step
from oat._errors import OatError
from oat._io.masking import KnownSecrets
from oat._io.text import clip

# Keys are put together here, so that no scanner takes this file for a leak.
NOISE = "Zq8vT3mWx1Lr6Yb0Hn4Kd7Fs2Gc9Jp5Ue1Ao"
LINES = "\n".join((NOISE * 2)[start : start + 64] for start in range(3))
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "hf_", "ya29."]
WORD = "Wq7zebra41"
# Where a value that looks generated is a secret.
FRAMES = (
    r"""
**Password:** {} and more
**API key**: {} and more
- __Secret__: {} x
_Password_: {} x
*Token:* {} x
Password: **{}**.
`DB_PASSWORD`: {} x
`api_key` = `{}`
<b>Password:</b> {}<br>
Password (staging): {} x
**Password** - {} x
The password for the database is `{}`.
Password:⏎```⏎{}⏎```
Password:⏎  {}⏎next
Password\uff1a{} x
machine a.example login me password {}
stripe_api_key_acme: {}
token_eu={}
STRIPE_KEY={}
passwords: {}
define('DB_PASSWORD', '{}');
password: |⏎  {}
| Password | {} |⏎|---|---|
{{"apiKeyForBilling": "{}"}}
<token>{}</token>
| API token | {} |
| **Password** | `{}` | yes |
│ api_key │ {} │
Password\t{}
| user | token |⏎|---|---|⏎| bob | {} |
auth: {} x
auth = "{}"
get(url, auth="{}")
{{"auths": {{"registry.example": {{"auth": "{}"}}}}}}
basicAuth: {}
authentication={}
auth_header = '{}'
login --auth {} now
<auth>{}</auth>
X-Auth: Token {}
X-Auth: Basic {}⏎Host: x
&lt;token&gt;{}&lt;/token&gt;
&lt;auth&gt;{}&lt;/auth&gt;
""".replace("\\uff1a", "\uff1a")
    .replace("\\t", "\t")
    .strip()
    .split("\n")
)
# And where even a plain word is.
SURE_FRAMES = r"""
Password: `{}` x
db:⏎  password: {}⏎  port: 5
API_KEY_PROD={} x
API_KEY_ACME={} x
db_password_2={}
password1={}
db.password.prod={}
APIKEYPROD={}
password[0]={}
DB_PW={}
password: str = "{}"
USER    PASSWORD⏎bob     {}⏎
curl --user 'a b:{}' x
{{"secretKeyStaging": "{}"}}
Server=db;Uid=me;Pwd={};Port=1
MYSQL_PWD={} mysql
Endpoint=sb://a/;SharedAccessKeyName=root;SharedAccessKey={}
jdbc:postgresql://db/x?user=me&password={}&ssl=true
jdbc:oracle:thin:me/{}@db:1521
me:{}@tcp(db:3306)/x
PASSWORD={} && ls
<password>{}</password>
<a><wsse:Password Type="text">⏎  {}⏎</wsse:Password></a>
<ApiKey><![CDATA[{}]]></ApiKey>
<add key="ApiKey" value="{}"/>
<entry name="db.password">{}</entry>
<name>db.password</name>⏎<value>{}</value>
- name: DB_PASSWORD⏎  value: {}
{{"name": "password", "value": "{}"}}
| Password | {} |
<tr><td>Password</td><td>{}</td></tr>
<table><tr><th>User</th><th>Password</th></tr><tr><td>robert</td><td>{}</td></tr></table>
| user | password | role |⏎|---|---|---|⏎| alice | | admin |⏎| robert | {} | admin |⏎⏎| other | table | here |
 user | api_key⏎------+--------⏎ robert | {}⏎(1 row)
user,password,role⏎robert,{},admin⏎done
"user,password\nrobert,{}\n"
curl --user=me:{} x
curl -sSu me:{} x
curl -ume:{} x
curl --proxy-user me:{} x
curl --oauth2-bearer {} x
curl -X POST \⏎  -d '{{⏎}}' \⏎  --user \⏎  me:{} \⏎  x
"curl x \\\n  -u me:{} y"
["curl", "-u", "me:{}"]
login --password \⏎  {} now
mysql -u root -p{} shop
sshpass -p '{}' ssh x
docker login -u me -p {} x
CREATE USER me IDENTIFIED BY '{}';
auth={}
https://a.example/x?auth={}&page=2
REDIS_AUTH={} run
//registry.example/:_auth={}
X-Auth: {}⏎Host: x
curl -H 'x-auth: {}' x
curl -H "X-Shop-Authentication: {}" x
X-Auth-Session: {}
X-Api-Key: {}
"Host: x\nX-Auth: {}\nauth=none"
"user=me\nauth={}\n"
{{"X-Auth": "{}"}}
get(url, auth=("me", "{}"))
HTTPBasicAuth('me', '{}')
&lt;password&gt;{}&lt;/password&gt;
é &amp; &lt;a&gt;&lt;wsse:Password Type=&quot;text&quot;&gt;{}&lt;/wsse:Password&gt;&lt;/a&gt;
&lt;password>{}&lt;/password>
&#60;password&#62;{}&#60;/password&#62;
&#x3C;password&#x3E;{}&#x3C;&#x2F;password&#x3E;
&amp;lt;password&amp;gt;{}&amp;lt;/password&amp;gt;
"\u003cpassword\u003e{}\u003c/password\u003e"
"\u0026lt;password\u0026gt;{}\u0026lt;/password\u0026gt;"
&lt;ApiKey&gt;&lt;![CDATA[{}]]&gt;&lt;/ApiKey&gt;
&lt;add key=&quot;ApiKey&quot; value=&quot;{}&quot;/&gt;
&lt;name&gt;db.password&lt;/name&gt;&#10;&lt;value&gt;{}&lt;/value&gt;
{{&quot;password&quot;: &quot;{}&quot;}}
&lt;tr&gt;&lt;td&gt;Password&lt;/td&gt;&lt;td&gt;{}&lt;/td&gt;&lt;/tr&gt;
""".strip().split("\n")
SURE_FRAMES.append("curl " + "-H 'Accept: text/plain' " * 30 + "-u me:{}")
FRAMES, SURE_FRAMES = ([frame.replace("⏎", "\n") for frame in frames] for frames in (FRAMES, SURE_FRAMES))


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        *(("use {} for this", prefix + NOISE) for prefix in PREFIXES),
        ("id {}.", "AKIA" + NOISE[:16].upper()),
        ("line\\n{}", "sk-" + NOISE),
        ("é İ 漢 {} 字", "sk-" + NOISE),
        ("jwt {} ok", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}"),
        ("curl -H 'Authorization: Bearer {}' x", NOISE),
        ("bearer {}", "abc123xyz"),
        ("Authorization: Basic {}", "dXNlcjpodW50ZXIy"),
        ("Cookie: {}\nHost: x", "sid=abcdef12; theme=dark"),
        ("postgres://app:{}@db.example/x", "p@ss:w0rd"),
        ("redis://:{}@db.example", "hunter"),
        ("curl -s -u me:{} x", "hunter"),
        ("export DB_PASSWORD={}\nls", "hunter"),
        ("DB_PASS={}", "hunter"),
        ("aws_secret_access_key = {}", "wJal/K7MD+" + NOISE),
        ("get x?page=2&api_key={}&q=1", "abcdef"),
        ('{{"clientSecret": "{}", "a": 1}}', "open sesame"),
        ('"{{\\"password\\": \\"{}\\"}}"', "open sesame"),
        ("env['API_TOKEN'] = '{}'", "abcdef"),
        ("login --password {} now", "hunter"),
        ("password: {}", "hunter2"),
        ("My password is {} thanks", "hunter2"),
        ("the API key is {}", NOISE),
        ("key=1&api_key={}", "abcdef"),
        *((frame, WORD) for frame in FRAMES),
        *((frame, "hunter") for frame in SURE_FRAMES),
        *(("DB_PASSWORD={} ls", value) for value in ("ab&cd99", "&abcd99", "abcd&e=f", "a;b,c<d>e'f\\g", "abc(de1fgh")),
        ("Server=db;Password={};Initial Catalog=shop", "ab&cd99"),
        ("Server=db;User Id=me;Password={};", "open sesame"),
        ("Driver=x;Pwd={{{}}};Uid=me", "a;b c"),
        ("curl --user 'me:{}' x", "open sesame"),
        ("curl -u {}: x", NOISE),
        *(("http --auth {} x", value) for value in ("me:hunter", "dXNlcjpodWxZXIy", "48151623")),
        *(("auth={} x", value) for value in ("open@sesame!", "admin123", "open_sesame", "/AbC+dE9fGh==")),
        *(("X-Auth: {}", value) for value in ("ab12", "open_sesame")),
        ("X-Auth: Bearer {}", "hunterhunter"),
        ("&lt;password&gt;{}&lt;/password&gt;", "&amp;lt;a&amp;amp;b c&quot;"),
        ("\x1b[1mPassword:\x1b[0m {} x", WORD),
        ("curl --cookie '{}' x", "sid=abcdef12"),
        ("https://a.blob.example/x?sv=2024&sig={}&sp=r", NOISE),
        ("postgres://app:{}@db.example/x", "ab/cd+9"),
        ('token = "{}" next', NOISE * 40),
        ("token={} next", NOISE * 40),
        *(("{}", card) for card in ("4111111111111111", "5555-5555-5555-4444", "3782 822463 10005")),
        ("Pay order 12 with {} 12/31.", "4012\xa08888\xa08888\xa01881"),
        ("7,{},ok", "6011111111111117"),
        ("line\\n{}", "2223003122003222"),
        ("\x01{} is valid", "4111111111111111"),
        ("valid {}", "4111111111111111"),
        ("My card number is {}.", "4111 1111 1111 1112"),
        ("with the CVV {}.", "737"),
        ("before\n{}\nafter", f"{BEGIN}\n{LINES}\nab==\n{END}"),
        ("{}\n[output cut]", f"{BEGIN}\n{LINES}"),
        ("$ tail id_rsa\n{}", f"{LINES}\nab==\n{END}"),
        ('{{"pem": "{}"}}', json.dumps(f"{BEGIN}\n{LINES}\n{END}")[1:-1]),
    ],
)
def test_a_secret_goes_and_its_surroundings_stay(frame, secret):
    masked = Masker().text(frame.format(secret))
    assert masked == frame.format(MASK)
    assert Masker().text(masked) == masked
    assert Masker().run(Run(id="r", steps=[Step(0, text=frame.format(secret))])).steps[0].text == masked


@pytest.mark.parametrize(
    "text",
    [
        "The task-management-system-overview is risk-free-for-everyone-involved.",
        "max_tokens=4096, next_page_token=abc123def, sort_key=name1",
        "def login(password: str, token: Optional[str] = None): connect(password=password)",
        "token = tokenizer.next_token()",
        "api_key = os.environ['KEY']; PASSWORD=$DB_PASSWORD",
        "Your password is incorrect. Enter the password: then wait. The bearer instrument.",
        "https://example.com:8080/a@b and git@example.com:me/repo.git",
        "commit 3d9d568840f004b389638f97adf3e0ab8b5a9514, gift_card_7504069",
        'print("token:", found, "done")',
        "ok\nPASS: test_12345, boarding pass 123456789",
        "-----BEGIN PUBLIC KEY-----",
        "PWD=/home/me OLDPWD=/tmp PASSWORD_MIN_LENGTH=1200 API_KEY_ID=key12345 TOKEN_MODE=strict",
        'token_type: "Bearer", token_count=12345, secret_name=db-login-1, tokenizer=gpt2large, secretary: Ann1990',
        "password_reset_url=https://a.example/1 password_file=/run/secret1 token_address: 0xabc123def",
        "**Password:** required\n`token`: the thing to send\nPassword: <your password>\n    password: SecretStr",
        "| password | varchar(255) |\n| api_key | The key to send |\n| token | text |",
        "| password | role2name |\n|---|---|\n",
        "CACHE_KEY=user123 get x?password=&user=bob1990 self.token.kind = NUMBER1",
        'password_form = AdminPasswordChangeForm, the token: `get_token()`, whoami(token=token)["name"]',
        "token,count\nhello,5\nworld,7",
        "f(\n    token,\n    other,\n)",
        "<password></password> <token>hello</token> <b>password</b>tips</p>",
        "curl x && docker run -u 1000:1000 y; cat ~/token 2>/dev/null; mysql -p shop; mkdir -p out/dir1",
        "auth=true auth=false auth=none auth=basic auth=oauth2 auth=SCRAM-SHA-256 auth=kerberos auth=failed auth=x509",
        "author=Ann1990 authors: Ann1990, authority=eu-west-1 authorized=2031-03-05T10 authentic=signed1",
        "auth_user=robert1 auth_method=oauth2pkce auth_url=https://a.example/1 auth_tests: test_login2",
        "get(url, auth=netrc, verify=False); get(url, auth=signer); auth=self.auth; auth = session; auth=my_auth2",
        "auth=HTTPBasicAuth(user, word), auth=(user, word), auth = get_login2(url)",
        "X-Auth: required\nX-Auth-User: robert1\nX-Auth: header missing\nX-Auth: Bearer\nWWW-Authenticate: Negotiate",
        'auth: refresh the login. {"auth": "healthy", "next-auth": "5.0.0-beta.3"} google-auth==2.1.0 auth:v1.2.3',
        "auth: Basic authentication is off. http://auth:8080/login auth=/etc/login2 auth: 2031-03-05",
        "&lt;password&gt;&lt;/password&gt; &lt;token&gt;hello&lt;/token&gt; &lt;author&gt;Ann1990&lt;/author&gt;",
        "Password: &lt;your password&gt; &#0; &#1; &#1114112; a &amp;&amp; b",
        "[('auth', '0001_initial')] urn:ietf:params:oauth:grant-type:device_code",
        "4111111111111112 1700000000000004 0.4111111111111111 4111111111111111.5 /x/4111111111111111 W4111111111111111",
        'Order number: 4111111111111111, {"trackingId": 5555555555554444}, credit_card_4196779',
        "gift card 5550001112223334",
        "0040: 4242 4242 4242 4242 4242 4242",
        'Token::EndOfMessage, Password: cfg.Redis.Password, "cost_per_token": "0.00002"',
        "ok\\nPASS: 'a list of dates'",
        "The password is 8-character. http://localhost:3000/@me/a@b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Masker().text(text) == text


def masked_value(masker, value):
    return masker.run(Run(id="r", metadata={"a": value})).metadata["a"]


def test_patterns_add_to_the_defaults_or_replace_them():
    text = f"EMP-1234 used sk-{NOISE}"
    assert Masker([r"EMP-\d+", "z*"]).text(text) == f"{MASK} used {MASK}"
    assert Masker(r"EMP-\d+", defaults=False).text(text) == f"{MASK} used sk-{NOISE}"
    assert Masker([NOISE[:6]]).text(text) == f"EMP-1234 used {MASK}"
    with pytest.raises(OatError, match=r"'\(' is not a regular expression"):
        Masker(["("])


def test_every_field_of_a_run_is_masked_and_the_original_is_untouched():
    key = "ghp_" + NOISE
    step = Step(0, key, key, key, [Call(key, {key: [{"a": key}], key + "b": 1}, key), Call("f", key)], key)
    run = Run(id=key, task_id=key, task=key, context=key, tools=[{"a": key}], metadata={"a": key}, steps=[step])
    before = msgspec.json.encode(run)
    masked = Masker().run(run)
    assert NOISE not in msgspec.json.encode(masked).decode()
    assert len(masked.steps[0].calls[0].arguments) == 2
    assert msgspec.json.encode(run) == before


def test_an_argument_is_masked_by_its_name_and_so_are_its_echoes():
    arguments = {"user": "admin", "password": "admin", "headers": {"X-Api-Key": "tr0ub4dor"}, "max_tokens": 4096}
    run = Run(id="r", steps=[Step(0, calls=[Call("login", arguments, "tr0ub4dor accepted")])])
    (call,) = Masker().run(run).steps[0].calls
    assert call.arguments == {"user": "admin", "password": MASK, "headers": {"X-Api-Key": MASK}, "max_tokens": 4096}
    assert call.result == f"{MASK} accepted"
    assert Masker(defaults=False).run(run) == run


def test_a_field_s_name_says_whether_a_number_is_a_card():
    given = {"card": {"number": 4111111111111111, "cvc": "737"}, "order_id": "5555555555554444", "token": 5, "n": 737}
    assert masked_value(Masker(), given) == given | {"card": {"number": MASK, "cvc": MASK}}


def test_numbers_are_masked_as_text_is():
    assert masked_value(Masker(), {"password": "482913", "again": 482913}) == {"password": MASK, "again": MASK}
    assert masked_value(Masker(r"\d{6}"), [482913, 48, True]) == [MASK, 48, True]


@given(
    st.lists(st.sampled_from(["password", "=", " ", "\n", WORD, MASK, "4111111111111111", "a", "x", '"', "]"])),
    st.sampled_from([(), ["[a-z]+"], [r"\[.*\]"], [r"\w+ x$"], ["k"]]),
)
def test_masking_twice_changes_nothing(words, patterns):
    masker, text = Masker(patterns), "".join(words)
    once = masker.run(Run(id="1", task=text, steps=[Step(0, calls=[Call("f", {"password": text, "1": text[5:]})])]))
    assert masker.run(once) == once


def test_a_masked_quote_is_found_in_the_masked_run():
    result = f"Logged in as secure user, with password=secure{WORD}. Bye."
    run = Run(id="r", task="I am EMP-7.", steps=[Step(0, calls=[Call("as_EMP-7", {"password": "abc"}, result)])])
    cases = {
        Quote(None, "task", "am EMP"): f"am {MASK}",
        Quote(0, "arguments", "abc"): MASK,
        Quote(0, "arguments", '{"password": "abc"}'): f'{{"password": "{MASK}"}}',
        Quote(0, "result", "as secure user"): "as secure user",
        Quote(0, "result", "41. Bye"): f"{MASK} Bye",
    }
    step = StepDiagnosis(0, 0, None, 3.0, 3.0, True, [Evidence("s", "p", "r", 1, tool="as_EMP-7", quotes=list(cases))])
    verdict = {"score": 3.0, "p_value": 0.05, "flagged": True, "calibrated": True, "has_precedent": True}
    masked = masked_diagnosis(Diagnosis(run=run, model="m", distance=1.0, steps=[step], **verdict), Masker(r"EMP-\d"))
    (evidence,) = masked.steps[0].evidence
    assert [quote.text for quote in evidence.quotes] == list(cases.values())
    assert evidence.quotes[-1].text in masked.run.steps[0].calls[0].result
    assert evidence.tool == masked.run.steps[0].calls[0].name == f"as_{MASK}"


def test_names_are_read_from_pairs_and_from_the_words_of_a_command():
    def arguments(secret, login):
        env = [{"name": "DB_PASSWORD", "value": secret}, {"name": "DB_USER", "value": "robert"}]
        return {"env": env, "argv": ["curl", "--password", secret, "-u", f"me:{login}"], "pwd": "/home/me"}

    run = Run(id="r", steps=[Step(0, calls=[Call("run", arguments("hunter", WORD))])])
    assert Masker().run(run).steps[0].calls[0].arguments == arguments(MASK, MASK)


@pytest.mark.parametrize("count", [1, 30, 3000])
def test_every_one_of_many_secrets_is_masked_where_it_is_repeated(count):
    secrets = [f"t{number}k{NOISE[: 4 + number % 33]}" for number in range(count)]
    run = Run(id="r", context=json.dumps([{"token": secret} for secret in secrets]), task=" and ".join(secrets))
    assert Masker().run(run).task == " and ".join([MASK] * count)


@pytest.mark.parametrize(
    ("source", "echo"),
    [
        (f"The password is {WORD}.", WORD),
        (f"PASSWORD={WORD};ls", WORD),
        ({"Authorization": f"Bearer {WORD}"}, WORD),
        ("password=a@b/c99", "a%40b%2Fc99"),
        ("redis://me:a%40bc99@db", "a@bc99"),
        ("password=ZebraMoon", "ZebraMoon"),
        ("&lt;password&gt;ab&amp;cd99&lt;/password&gt;", "ab&cd99"),
        ("password=ab&cd99", "ab&amp;cd99"),
        ({"X-Auth": "ZebraMoon"}, "ZebraMoon"),
        ({"auth": f"Token {WORD}"}, WORD),
    ],
)
def test_a_secret_is_known_again_in_another_spelling(source, echo):
    assert Masker().run(Run(id="r", metadata={"a": source}, task=f"try {echo} now")).task == f"try {MASK} now"


def test_a_secret_in_escaped_markup_is_found_in_any_text_of_a_run():
    texts = ["a &amp; b", "plain", f"é &lt;password&gt;{WORD}&lt;/password&gt;", f"so {WORD} it is"]
    run = Run(id="r", steps=[Step(0, text=text) for text in texts])
    assert [step.text for step in Masker().run(run).steps] == [text.replace(WORD, MASK) for text in texts]


def test_a_text_alone_is_masked_where_it_repeats_its_secret():
    assert Masker().text(f"{WORD} failed for PASSWORD={WORD}") == f"{MASK} failed for PASSWORD={MASK}"


def test_a_secret_with_a_line_break_is_masked_where_a_reason_quotes_it_on_one_line():
    known = KnownSecrets(["hunter-42\nyy"])
    assert Masker().quotation("It is given “hunter-42 yy”.", known) == f"It is given “{MASK}”."


def test_a_plain_word_within_a_long_secret_is_not_masked_in_a_reason():
    known = KnownSecrets(["K7Q2Z9X4M1B8V5C3N6%2F20310101%2Fv4_request"])
    assert Masker().quotation("Most similar requests differ.", known) == "Most similar requests differ."


def test_a_reason_that_quotes_part_of_a_secret_is_masked():
    run = Run(id="r", steps=[Step(0, calls=[Call("login", {"secret": NOISE, "password": "abc"})])])
    reason = f"It sent `{clip(NOISE, 24)}` and `{NOISE[9:20].lower()}` first."
    step = StepDiagnosis(0, 0, None, 3.0, 3.0, True, [Evidence("grounding", "new value", reason, 1.0)])
    rows = [Pairing("changed", 0, 0, [Difference("password", "abc", "xyz"), Difference("note", NOISE[:10], None)])]
    verdict = {"score": 3.0, "p_value": 0.05, "flagged": True, "calibrated": True, "has_precedent": True}
    comparison = Comparison(run, True, 1.0, rows)
    masked = masked_diagnosis(
        Diagnosis(run=run, model="m", distance=1.0, steps=[step], comparison=comparison, **verdict), Masker()
    )
    assert masked.steps[0].reasons == [f"It sent `{MASK} … {MASK}` and `{MASK}` first."]
    assert masked.comparison.rows[0].differences == [Difference("password", MASK, MASK), Difference("note", MASK, None)]
    assert "abc" not in msgspec.json.encode(masked).decode()


MORE_UNITS = ["token|", "token,a\n", "<token ", "pwd=/", "curl '", "<tr><td>", "a@tcp(", "mysql ", "token=a&", "-u "]
MORE_UNITS += [
    "4111 ",
    "4",
    "cvv ",
    "auth=",
    "auth=a",
    "auth('",
    "x-auth: a",
    "auth: basic ",
    "&lt;token&gt;",
    "&amp;",
    "&#",
    "\\u003c",
]


@pytest.mark.parametrize(
    "unit",
    ["eyJ-", "a", "token", "key=", 'token="', "://a:", "\\", "curl ", BEGIN, END, "bearer ", "sk-", " ", *MORE_UNITS],
)
def test_text_made_to_cause_backtracking_is_still_read_to_its_end(unit):
    """A quadratic rule would take minutes over these."""
    text = "curl password" + unit * (30_000 // len(unit)) + f"\n. sk-{NOISE}"
    assert Masker().text(text).endswith(f". {MASK}")


@given(st.text(), st.text())
def test_a_key_is_found_amid_any_text(before, after):
    assert NOISE not in Masker().text(f"{before} sk-{NOISE} {after}")


def test_a_growing_run_hides_what_an_earlier_step_named():
    masker, known, clean = Masker(), KnownSecrets(), Step(0, text="Logging in.")
    assert masker.step(Step(0, reply=f"password={WORD}"), known).reply == f"password={MASK}"
    assert masker.step(Step(1, calls=[Call("say", {"it": WORD})]), known).calls[0].arguments == {"it": MASK}
    assert masker.step(clean, known) is clean


def test_a_secret_that_only_the_system_prompt_names_is_masked_in_the_steps():
    run = Run(id="r", context=f"DB_PASSWORD={WORD}", steps=[Step(0, text=f"Logging in with {WORD}.")])
    for _ in range(2):  # The prompt is searched only the first time.
        assert Masker().run(run).steps[0].text == f"Logging in with {MASK}."
    assert Masker(defaults=False).run(run) is run
