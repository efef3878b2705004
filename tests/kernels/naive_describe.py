"""The slow, obvious twin of `describe`: each step is set against lists of all that came before it."""

import math
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

from oat._features.normalising import slot_of
from oat._features.shapes import is_empty, shape_of
from oat._features.values import Respelled
from oat_embed import Words
from oat_kernels import Fact, Source
from tests.kernels.random_runs import FEATURES


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def stir(key):
    product = wrapped(key * 0x2545F4914F6CDD1D)
    return wrapped((product ^ (product >> 29)) * 0x2545F4914F6CDD1D)


def key(type_, subject=0, detail=0):
    return stir(stir(subject + type_) + detail)


def words(text):
    return Words([text]).hashes.tolist()


def same_call(action):
    return action.call.name, sorted((value.path, value.digest) for value in action.values)


def described(run, views):
    """For each step of a run, what the kernel should find."""
    users, made, found = {}, [], []

    def say(text, who):
        """Who had used each word before."""
        earlier = []
        for word in words(text):
            earlier.append(set(users.get(word, ())))
            users.setdefault(word, {"write"} if who == "write" else set()).add("tool" if who == "write" else who)
        return earlier

    say(run.context, "instructions")
    say(run.task, "person")
    for view in views:
        step = SimpleNamespace(view=view, new_words=say(view.text, "agent").count(set()), values={})
        say(view.step.reasoning, "agent")
        for value in (value for action in view.actions for value in action.values):
            step.values[value] = _origin(value, say(value.text, "agent"))
        step.new_in_results = [
            say(own.call.result or "", "write" if own.cue == 1 and not own.failed else "tool").count(set())
            for own in view.actions
        ]
        say(view.reply, "person")
        step.crashed = FEATURES.cues.reports_crash(view.reply)
        step.failed = step.crashed or any(action.failed for action in view.actions)
        step.starts_turn = not found or bool(found[-1].view.reply)
        _add_repeats(step, found[-1] if found else None, made)
        step.facts = _facts(step, 0 if step.starts_turn else found[-1].view.kind.key, made)
        step.terms = _terms(view.request.text, found[-1].view.text if found else "") if step.starts_turn else set()
        made += view.actions
        found.append(step)
    for step in found:
        superseded = [_is_superseded(action, made[made.index(action) + 1 :]) for action in step.view.actions]
        reads = [own.cue == 0 and not own.failed for own in step.view.actions]
        step.is_superseded = any(superseded) and all(map(max, superseded, reads))
    return found


def _origin(value, users):
    def by(*who):
        return all(own.intersection(who) for own in users)

    sources = {Source.REQUEST: by("person"), Source.RESULT: by("tool"), Source.INSTRUCTIONS: by("instructions")}
    sources |= {Source.SEVERAL: by("person", "tool", "instructions"), Source.NOWHERE: True}
    source = Source.SEVERAL if isinstance(value.text, Respelled) else next(own for own in sources if sources[own])
    return source, by("write") and bool(Words([value.text]).is_value.any())


def _add_repeats(step, previous, made):
    actions, retries, worked, read_back = step.view.actions, [], [], []
    for place, action in enumerate(actions):
        earlier = made + actions[:place]
        same = [own for own in earlier if same_call(own) == same_call(action)]
        was_accepted = any(not own.failed for own in same)
        retries.append(same and (action.cue < 1 or not was_accepted))
        worked.append(was_accepted and not action.failed)
        writes = [own for own in earlier if own.turn == action.turn and own.cue == 1 and not own.failed]
        written = {value.digest for write in writes for value in write.values}
        is_changed = action.values and all(own.digest in written or step.values[own][1] for own in action.values)
        read_back.append(is_changed and action.cue == 0 and not action.failed)
    excused = [action.tool in FEATURES.excused and not action.failed for action in actions]
    is_retry, has_worked, *harmless = (bool(actions) and all(own) for own in (retries, worked, read_back, excused))
    step.is_aside, step.is_look_again = is_retry or any(harmless), (is_retry and has_worked) or any(harmless)
    step.follows_itself = bool(is_retry and previous) and (
        previous.failed or sorted(map(same_call, actions)) == sorted(map(same_call, previous.view.actions))
    )


def _is_superseded(action, later):
    results = [own.call.result for own in later if same_call(own) == same_call(action) and not own.failed]
    return bool(results) and (action.failed or action.cue < 1) and results[-1] != action.call.result


def _size(text):
    return int(math.log1p(len(text)) / math.log(3))


def _facts(step, before, made):
    """Each as (type, subject, key, condition, the action or value that it is about)."""
    view, kind, facts = step.view, step.view.kind.key, []

    def add(type_, subject=0, detail=0, condition=0, about=None):
        facts.append((type_, wrapped(subject), key(type_, subject, detail), condition, about))
        return facts[-1][2]

    add(Fact.TURN)
    add(Fact.NEXT, before, kind, add(Fact.AFTER, before))
    if not view.actions:
        speaks, text = add(Fact.SPEAKS, kind), view.text.strip()
        for detail in shape_of(f"{text[:1]} {text[-1:]}"), _size(text):
            add(Fact.MESSAGE_FORM, kind, detail, speaks)
    for place, action in enumerate(view.actions):
        kind, result = action.kind.key, action.call.result or ""
        add(Fact.ACTS)
        tried, counted = add(Fact.TRIES, kind), []
        for own in made + view.actions[: place + 1]:
            is_new = own.cue == 1 or same_call(own) not in map(same_call, counted)
            counted += [own] if own.turn == action.turn and own.kind.key == kind and not own.failed and is_new else []
        if action in counted[:1]:
            add(Fact.CALLS, kind, about=action)
        elif action in counted[:4]:
            one_fewer = key(Fact.CALLS, kind) if len(counted) == 2 else key(Fact.CALLS_AGAIN, kind, len(counted) - 2)
            add(Fact.CALLS_AGAIN, kind, len(counted) - 1, one_fewer, action)
        add(Fact.RESULT, kind, 0 if action.failed else 1 if is_empty(result) else 2 + _size(result), tried)
        if words(result):
            add(Fact.RESULT_FORM, kind, 0 if Words([result]).is_value[0] else words(result)[0], tried)
        for value in action.values:
            argument, (source, is_new_id) = slot_of(action.call.name, value.path) + kind, step.values[value]
            details = {
                Fact.VALUE: 1 if is_new_id else value.digest,
                Fact.SHAPE: shape_of(value.text),
                Fact.SOURCE: source,
            }
            for type_, detail in ({Fact.ARGUMENT: 0} | ({} if value.is_prose else details)).items():
                add(type_, argument, detail, tried, value)
    return facts


def _terms(request, lead_in):
    pairs = {wrapped(stir(first) + second) for first, second in pairwise(words(request))}
    return {*words(request), *pairs, *(wrapped(word + 1) for word in words(lead_in))}


def counted_facts(facts):
    return Counter(fact[:4] for fact in facts)
