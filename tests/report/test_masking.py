"""What is masked, what is left alone, and that no quotation brings a secret back."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oat._data.diagnosis import Comparison, Diagnosis, Difference, Evidence, Pairing, StepDiagnosis
from oat._data.masking import MASK, Masker
from oat._data.runs import Call, Run, Step
from oat._errors import OatError
from oat._io.text import clip

# Keys are put together here, so that no scanner takes this file for a leak.
NOISE = "Zq8vT3mWx1Lr6Yb0Hn4Kd7Fs2Gc9Jp5Ue1Ao"
LINES = "\n".join([NOISE + NOISE[:28]] * 3)
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "hf_", "ya29."]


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
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Masker().text(text) == text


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


def test_a_reason_that_quotes_part_of_a_secret_is_masked():
    run = Run(id="r", steps=[Step(0, calls=[Call("login", {"secret": NOISE, "password": "abc"})])])
    reason = f"It sent `{clip(NOISE, 24)}` and `{NOISE[9:20].lower()}` first."
    step = StepDiagnosis(0, 0, None, 3.0, 3.0, True, [Evidence("grounding", "new value", reason, 1.0)])
    rows = [Pairing("changed", 0, 0, [Difference("password", "abc", "xyz"), Difference("note", NOISE[:10], None)])]
    verdict = {"score": 3.0, "p_value": 0.05, "flagged": True, "calibrated": True, "has_precedent": True}
    comparison = Comparison(run, True, 1.0, rows)
    masked = Masker().diagnosis(
        Diagnosis(run=run, model="m", distance=1.0, steps=[step], comparison=comparison, **verdict)
    )
    assert masked.steps[0].reasons == [f"It sent `{MASK} … {MASK}` and `{MASK}` first."]
    assert masked.comparison.rows[0].differences == [Difference("password", MASK, MASK), Difference("note", MASK, None)]
    assert "abc" not in msgspec.json.encode(masked).decode()


@pytest.mark.parametrize(
    "unit", ["eyJ-", "a", "token", "key=", 'token="', "://a:", "\\", "curl ", BEGIN, END, "bearer ", "sk-", " "]
)
def test_text_made_to_cause_backtracking_is_still_read_to_its_end(unit):
    """A quadratic rule would take many minutes over these."""
    text = "password" + unit * (200_000 // len(unit)) + f"\n. sk-{NOISE}"
    assert Masker().text(text).endswith(f". {MASK}")


@given(st.text(), st.text())
def test_a_key_is_found_amid_any_text(before, after):
    assert NOISE not in Masker().text(f"{before} sk-{NOISE} {after}")
