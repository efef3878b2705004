"""The evidence is on the screen, and the page's figures agree with each other."""

import shlex

import pytest
from playwright.sync_api import expect

from oat._apps.report import Contrast
from oat._data.runs import Call
from tests.report.conftest import PHONE
from tests.report.looking import copied, go, in_view, is_at, listed
from tests.report.scripted import Scripted, batch, beside, calling, report, run

CHAT = [f"Message {number}." for number in range(40)]


def cancel(order, **more):
    return Call("cancel", {"order": order, **more}, "done")


def test_an_extra_call_lies_beside_the_closest_call_of_the_success(visit, size):
    success = calling("good", cancel("A100"), *CHAT)
    extra = calling("bad", cancel("A100"), *CHAT, cancel("B200"), faults={41: "differs"})
    page = visit(beside(success).report([extra]), "run=bad&step=41", size)
    in_view(page.locator("#step-41 .ours mark"), "B200")
    in_view(page.locator("#step-41 .theirs mark"), "A100")
    page.get_by_role("link", name="its step 0").click()
    is_at(page, "bad", 0)


def test_a_missing_call_is_named_in_view_and_has_an_address(visit, size):
    success = calling("good", cancel("A100"), *CHAT)
    page = visit(beside(success).report([calling("bad", *CHAT, faults={39: "lacks"})]), "run=bad&step=39", size)
    in_view(page.locator("#step-39 .lacking a"), "cancel")
    page.locator(".lacking a").click()
    is_at(page, "bad", "s0")
    assert page.url.endswith("step=s0")
    page.reload()
    in_view(page.locator("#step-s0 > summary .tool"), "cancel")


@pytest.mark.parametrize(
    ("is_typical", "word", "wrong_word"), [(False, "success", "typical"), (True, "typical run", "success")]
)
def test_runs_with_no_outcome_are_not_called_successes(visit, is_typical, word, wrong_word):
    reference = calling("good", cancel("A100"), "Hello.", Call("refund", {"order": "A100"}, "done"))
    bad = calling("bad", cancel("A100"), "Hello.", cancel("B200"), "Bye.", faults={2: "differs"})
    page = visit(beside(reference).report([bad], is_fitted_on_typical_runs=is_typical), "run=bad&step=2", PHONE)
    page.keyboard.press("e")
    expect(page.get_by_role("button", name=f"Hide {word}")).to_be_visible()
    shown = page.locator("#view, #about, #keys").all_text_contents()
    label = page.locator(".bodies .theirs:not(:empty)").first.evaluate("e => getComputedStyle(e, '::before').content")
    assert label == f'"The {word}"'
    assert wrong_word not in " ".join(shown)


def test_other_steps_and_the_nearest_steps_are_links(visit):
    bad = run("bad", 5, {1: "loop"})
    bad.metadata["reason"] = "See also step 3. It said “step 2”, and there is no step 99."
    page = visit(report([bad]), "run=bad&step=1")
    expect(page.locator("#step-1 .why ul:not(.lacking) a")).to_have_text(["step 3"])
    for name, anchor in [("step 3", 3), ("good step 0", 0), ("also-good step 0", "n0")]:
        page.get_by_role("link", name=name, exact=True).click()
        is_at(page, "bad", anchor)
        page.go_back()
        is_at(page, "bad", 1)
    expect(page.locator("#step-n0 .output")).to_have_text("found elsewhere")


def test_a_long_suspect_step_is_whole_and_any_other_cut_gives_a_command(visit, size):
    filler = "Some words on a line.\n" * 2000
    text = f"{filler}I will have\nto guess (roughly).\n{filler}"
    bad = calling("it's", text, text, faults={1: "guess"}, reason="It admits: “I will have to guess (roughly)”.")
    made = beside(calling("good", "Fine.")).report([bad], explain_arguments=["my model.oat", "runs"])
    page = visit(made, "run=it's&step=1", size)
    in_view(page.locator("#step-1 mark"), "I will have to guess (roughly)")
    page.locator("#step-1 .unfold").click()
    assert page.locator("#step-1 .ours .text").text_content() == text.strip()
    expect(page.locator("#step-1 .command")).to_have_count(0)
    page.locator("#step-0 > summary").click()
    command = copied(page, page.locator("#step-0 .command button"))
    assert shlex.split(command) == ["oat", "explain", "my model.oat", "runs", "--run=it's", "--step", "0"]


@pytest.mark.parametrize(("line", "marks"), [(3, ["3"]), (38, ["38"]), (20, [])])
def test_a_long_argument_is_marked_only_where_it_is_known_to_differ(visit, line, marks):
    lines = [f"total = total + item {number}" for number in range(40)]
    success = calling("good", Call("write", {"code": "\n".join(lines)}))
    lines[line] = "total = total + item wrong"
    bad = calling("bad", Call("write", {"code": "\n".join(lines)}), faults={0: "differs"})
    page = visit(beside(success).report([bad]), "run=bad&step=0")
    expect(page.locator(".ours .differs dt")).to_have_text("code")
    expect(page.locator(".ours mark")).to_have_text(["wrong"] * len(marks))
    expect(page.locator(".theirs mark")).to_have_text(marks)
    expect(page.get_by_text("only the start and the end can be compared")).to_have_count(1 - len(marks))


def test_values_swapped_between_parallel_calls_are_marked_first(visit):
    same = [cancel(f"C{number}") for number in range(60)]
    success = calling("good", [*same, cancel("A1", why="late", by="post"), cancel("B2", why="broken", by="van")])
    swapped = [*same, cancel("B2", why="late", by="van"), cancel("A1", why="broken", by="post")]
    page = visit(beside(success).report([calling("bad", swapped, faults={0: "differs"})]), "run=bad&step=0")
    expect(page.locator(".ours mark")).to_have_text(["late", "broken"])
    expect(page.locator(".theirs mark")).to_have_text(["broken", "late"])
    expect(page.locator(".ours mark").first).to_be_in_viewport()


def test_contrasts_are_on_the_overview_with_their_examples(visit, size):
    counts = {"failures_with": 18, "failures": 22, "successes_with": 3, "successes": 18}
    contrast = Contrast(sentence="Failures never call `check`", **counts, p_value=0.0012, run_ids=["quiet"])
    made = report([*batch(loop=9), run("quiet")], contrasts=[contrast], detail_runs=3)
    page = visit(made, size=size)
    in_view(page.locator(".contrast .title"), "Failures never call check")
    expect(page.locator(".contrast .ranking > div")).to_have_text(
        ["failures like this18 of 22", "successes like this3 of 18"]
    )
    page.locator(".contrast a").click()
    expect(page.locator("#step-0")).to_be_visible()


def test_cards_and_filters_count_known_failures_and_their_bars_are_shares(visit):
    page = visit(report([*batch(loop=1, clean=6), run("quiet", success=False)]))
    entry = page.locator(".ranking > div", has_text="find_order")
    expect(entry).to_have_text("find_order1 of 8")
    whole, filled = (part.bounding_box()["width"] for part in entry.locator(".meter, .meter span").all())
    assert filled == pytest.approx(whole / 8, abs=1)
    expect(page.locator(".ranking > div", has_text="clerk")).to_have_text("clerk2 of 8")
    for address, runs in [("tool=find_order", ["quiet"]), ("agent=clerk", ["loop-0", "quiet"])]:
        go(page, f"view=runs&{address}")
        listed(page).to_have_text(runs)


def test_the_chart_paints_as_many_runs_as_are_flagged(visit):
    page = visit(
        report([run("flagged", 2.0, {1: "loop"}), run("level", 2.0), run("higher", 2.5), run("top", 50, {1: "x"})])
    )
    painted = page.eval_on_selector_all(".scores .hot", "all => all.map(one => [one.dataset.count, one.style.height])")
    assert painted == [["1", "50%"], ["1", "100%"]]


def test_a_small_new_pattern_is_not_under_the_fold_and_titles_keep_their_room(visit, tmp_path):
    usual = {f"usual{number}": 12 for number in range(12)}
    report(batch(**usual, clean=400), detail_runs=0).save(before := tmp_path / "before.json")
    page = visit(report(batch(**usual, fresh=10, vague=20, clean=300), baseline=before, detail_runs=0), size=PHONE)
    titles = page.locator(".pattern .title")
    expect(titles).to_have_count(10)
    assert titles.all_inner_texts()[-2:] == ["Fresh", "No specific evidence of what went wrong"]
    expect(page.locator(".pattern .trend").nth(8)).to_have_text("✦ new 2% of runs, was 0%")
    assert titles.nth(8).bounding_box()["width"] > PHONE["width"] / 2


def test_a_row_gives_the_reason_of_the_step_that_the_filter_chose(visit):
    page = visit(report([run("both", 9, {1: "wrong refund", 2: "needless cancel"})]), "view=runs")
    expect(page.locator(".reason")).to_have_text("Step 1: wrong refund in both.")
    for address in ("tool=cancel_order", "agent=manager"):
        go(page, f"view=runs&{address}")
        expect(page.locator(".reason")).to_have_text("Step 2: needless cancel in both.")


def test_a_patterns_first_example_heads_its_list_and_has_detail(visit):
    runs = [run(f"r{number}", 9 - number / 100, {1: f"fault {number}"}) for number in range(60)]
    # The second has the higher step in the pattern, and the first the higher score.
    runs += [run("first", 3.002, {0: "fault 0", 3: "rare"}), run("second", 3.001, {0: "rare"})]
    runs += [run(f"again{number}", 8, {1: f"fault {number}"}) for number in range(60)]
    page = visit(report(runs, detail_runs=100))
    page.get_by_role("button", name="Show 50 more").click()
    page.get_by_role("button", name="Show 3 more").click()
    rare = page.locator(".pattern", has=page.locator(".title", has_text="Rare"))
    rare.locator("summary").click()
    expect(rare.locator(".example > :first-child")).to_have_text(["first, step 3", "second, step 0 (summary only)"])
    rare.get_by_role("link", name="List 2 runs").click()
    listed(page).to_have_text(["first", "second"])


def test_a_warning_is_on_every_view(visit, size):
    page = visit(Scripted(calibrated=False).report(batch(loop=1)), size=size)
    for address in ("", "view=runs", "run=loop-0"):
        go(page, address)
        expect(page.locator(".warning")).to_contain_text("not calibrated")
        expect(page.locator(".warning")).to_be_in_viewport()
    go(page, "run=loop-0&step=1")
    in_view(page.locator("#step-1 .caveat"), "⚠ These scores are not calibrated.")


def test_a_caveat_of_some_runs_says_how_many_and_leaves_the_others_their_p_value(visit):
    runs = batch(loop=3)
    runs[0].metadata["caveat"] = "too few tasks."
    page = visit(report(runs), "run=loop-0")
    expect(page.locator(".warning")).to_contain_text("The scores of 1 run are not calibrated: too few tasks.")
    expect(page.locator(".lede")).to_contain_text("not calibrated")
    go(page, "run=loop-1")
    expect(page.locator(".lede")).to_contain_text("p = 0.01")
