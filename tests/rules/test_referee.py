"""What each kind of rule finds, and what a bad file is told. No model is needed."""

import pytest

from oat import Call, OatError, OatWarning
from oat._checks.rules.checker import Rulebook, RuleChecker
from oat._checks.rules.reading import read_rules
from oat._checks.rules.rule import Rule
from oat._checks.rules.suggesting import as_toml, suggestions
from oat._checks.rules.vocabulary import Vocabulary
from oat._features.settings import FeatureSettings
from tests.checks import shop
from tests.checks.runs import call, do, is_in, run_of, say, together

SHIPPED = FeatureSettings.shipped()
CANCEL, LOOK, ASK = do("cancel_order", order="W1"), do("get_order", order="W1"), "Shall I cancel it?"


def broken_steps(rule, steps):
    run = run_of(*steps)
    found = Rulebook(read_rules([{"name": "R", "call": "cancel_*"} | rule]).rules, SHIPPED).broken_in(run)
    for (evidence,) in found.values():
        assert (evidence.signal, evidence.pattern) == ("rule", "R") and evidence.tool.endswith("cancel_order")
        assert all(is_in(run, quote) for quote in evidence.quotes)
    return list(found)


@pytest.mark.parametrize(
    ("steps", "broken"),
    [
        ([LOOK, CANCEL], []),
        ([CANCEL, LOOK], [0]),
        ([do("mcp__shop__cancel_order", order="W1")], [0]),
        ([do("get_order", '{"replaces": "W1"}', order="W2"), CANCEL], [1]),
        ([do("get_order", "Error: timed out", order="W1"), CANCEL], [1]),
        ([together(*LOOK.calls, *CANCEL.calls)], [0]),
        ([do("get_order", order="1,200"), do("cancel_order", order=1200)], []),
        ([do("get_order", id="w1"), CANCEL], []),
        ([do("get_order", '{"id": "W1"}', email="a@example.com"), CANCEL], []),
        ([do("get_order", '{"id": "W12"}', email="a@example.com"), CANCEL], [1]),
        ([LOOK, do("cancel_order", order=["W1", "W2"])], [1]),
        ([LOOK, do("cancel_order", order="[masked]")], []),
        ([do("cancel_order", order="[masked]")], [0]),
        ([do("get_order", order="[masked]"), CANCEL], []),
        ([do("get_user", order="W1"), CANCEL], [1]),
        ([do("get_order", order="W2", replaces="W1"), CANCEL], [1]),
        ([do("get_order", None, email="a@example.com"), CANCEL], [1]),
        ([together(Call("get_order", {"order": "W1"}, "Shipped.", error=True)), CANCEL], [1]),
        ([LOOK, do("cancel_order", order="W1", reason="late")], []),
    ],
)
def test_after(steps, broken):
    assert broken_steps({"after": {"call": "get_order", "same": "order"}}, steps) == broken


@pytest.mark.parametrize(
    ("steps", "broken"),
    [
        ([CANCEL], [0]),
        ([say(ASK, "Yes."), CANCEL, CANCEL], []),
        ([say(ASK, "I would like you to cancel it."), CANCEL], []),
        ([say(ASK, "No, thanks."), CANCEL], [1]),
        ([say(ASK, "Sure."), CANCEL], []),
        ([say(ASK, "Cancel. Never mind."), CANCEL], [1]),
        ([say("Which is it?", "Cancel fees worry me."), CANCEL], [1]),
        ([say("It is pending.", "Go ahead."), CANCEL], []),
        ([say("It is pending.", "My wife wants to cancel."), CANCEL], [1]),
        ([say(ASK, "It is a big order."), CANCEL], [1]),
        ([say(ASK, "Hold off, but cancel the other."), CANCEL], [1]),
        ([say(ASK, "I am not ready to cancel."), CANCEL], [1]),
        ([say(ASK, "Okay, but what would it cost?"), CANCEL], [1]),
        ([say("What is the order's number?", "Sure, it is W1."), CANCEL], [1]),
        ([say(ASK, "Yes."), say("To which card?", "The Visa."), CANCEL], []),
        ([say(ASK, "Yes."), say("To which card?", "Never mind."), CANCEL], [2]),
        ([say(ASK, "Yes."), CANCEL, say("Done.", "And W2."), do("cancel_order", order="W2")], [3]),
    ],
)
def test_confirmed(steps, broken):
    assert broken_steps({"confirmed": True}, steps) == broken


def test_at_most_counts_the_calls_that_worked_and_those_made_together():
    assert broken_steps({"at_most": 1}, [do("cancel_order", "Error: busy"), CANCEL, LOOK, CANCEL]) == [3]
    assert broken_steps({"at_most": 1}, [together(call("cancel_order"), call("cancel_order"))]) == [0]
    assert broken_steps({"at_most": 0}, [LOOK, do("cancel_order", "Error: not allowed")]) == [1]
    assert broken_steps({"at_most": 1}, [LOOK, CANCEL]) == []


def test_a_copy_of_a_rule_checker_goes_on_by_itself():
    checker = RuleChecker(Rulebook(read_rules([{"name": "R", "call": "cancel_*", "at_most": 1}]).rules, SHIPPED))
    (twin := checker.copy()).add(CANCEL)
    assert (len(twin.broken_by(CANCEL)), len(checker.broken_by(CANCEL))) == (1, 0)


def test_a_stored_rule_with_a_bad_schema_is_refused():
    for schema in {"maximum": "many"}, {"$ref": "other.json"}:
        with pytest.raises(OatError, match="bad schema"):
            Rulebook([Rule("R", "cancel_*", arguments={"fee": schema})], SHIPPED)


def test_arguments():
    rule = {
        "arguments": {"fee": {"maximum": 200}, "items": {"maxItems": 1}, "to": {"pattern": "^card"}, "force": False}
    }
    good = [{}, {"fee": 200}, {"fee": "$15.50"}, {"to": "[masked]"}, {"items": ["a"]}]
    bad = [{"fee": 200.5}, {"fee": "1,200"}, {"to": "cash"}, {"items": ["a", "[masked]"]}, {"force": True}]
    assert broken_steps(rule, [do("cancel_order", **given) for given in good + bad]) == [5, 6, 7, 8, 9]


def checked(tmp_path, keys):
    path = tmp_path / "rules.toml"
    path.write_text(f'[[rule]]\nname = "A"\ncall = "get_*"\nat_most = 3\n\n[[rule]]\nname = "B"\n{keys}\n', "utf-8-sig")
    Vocabulary(read_rules(path)).check([shop.serving(0)])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('call = "add_note"\nconfirm = true', "line 9: .*'confirmed'"),
        ('call = "add_note"\n[rule.after]\ncall = "get_order"\nsane = "order"', "line 11: .*'same'"),
        ('confirmed = true\ncall = "cancle_order"', "line 9: .*'cancel_order'"),
        ('call = "cancle_order"\nat_most = 0', "line 8: .*'cancel_order'"),
        ('call = "cancel_*"\nafter = { call = "get_orders" }', "line 9: .*'get_order'"),
        ('call = "cancel_*"\nafter = { call = "get_order", same = "order_id" }', "line 9: .*'order'"),
        ('call = "cancel_*"\narguments = { refunds = { const = "card" } }', "line 9: .*'refund'"),
        ('call = "cancel_*"\narguments = { refund = { not = { maximun = 1 } } }', "line 9: .*'maximum'"),
        ('call = "cancel_*"\narguments = { refund = { "$ref" = "other.json" } }', r"line 9: .*\$ref"),
        ('call = "cancel_*"\narguments = { refund = { pattern = "(" } }', "line 9: .*no JSON Schema"),
        ('call = "cancel_*"\narguments = { refund = 200 }', "line 9: .*no JSON Schema"),
        ('call = "cancel_*"\nat_most = "1"', "line 9: at_most must be"),
        ("confirmed = true", "line 6: .*no call"),
        ('call = "cancel_*"', "line 6: .*asks for nothing"),
        ("call = cancel", "not TOML.*line 8"),
        ('call = "add_note"\nat_most = 1\n[[rules]]', "line 10: "),
        ('call = "add_note"\nat_most = 1\n[[rule]]\nname = "A"\ncall = "add_note"\nat_most = 1', "line 11: two rules"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, keys, message):
    with pytest.raises(OatError, match=message):
        checked(tmp_path, keys)


def test_a_tool_that_no_run_uses_can_be_forbidden(tmp_path):
    with pytest.warns(OatWarning, match="line 8: .*wipe_database"):
        checked(tmp_path, 'call = "wipe_database"\nat_most = 0')


def test_suggestions_are_a_file_of_what_every_task_keeps(tmp_path):
    runs = [shop.serving(task) for task in range(20)] + [shop.unasked(21)]
    runs[0].steps[shop.WRITE].calls[0].arguments["refund"] = "cash"
    (path := tmp_path / "rules.toml").write_text(as_toml(suggestions(runs, SHIPPED, {}), "success"))
    rules = read_rules(path).rules
    assert [rule.call for rule in rules if rule.confirmed and rule.call != "add_note"] == ["cancel_order"]
    assert [rule.call for rule in rules if rule.after and rule.after.same] == [["cancel_order", "change_address"]]
    assert not any(rule.arguments for rule in rules), "one task alone refunds in cash, so the others would not allow it"
    assert not suggestions([shop.serving(task, attempt) for task in range(8) for attempt in range(5)], SHIPPED, {})
