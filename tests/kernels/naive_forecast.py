"""The slow, obvious twin of `forecast`. It reads the successes themselves, where the kernel has an index of them."""

import math
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np

from oat_kernels import END, Fact, Source
from tests.kernels.naive_describe import described, key, same_call
from tests.kernels.random_runs import FEATURES

HAS = {Fact.MESSAGE_FORM: "message", Fact.RESULT: "result", Fact.RESULT_FORM: "result_form"}
HAS |= dict.fromkeys([Fact.ARGUMENT, Fact.VALUE, Fact.SHAPE, Fact.SOURCE], "argument")
HAS |= dict.fromkeys([Fact.CALLS, Fact.CALLS_AGAIN], "write")
LACKS = {Fact.ACTS: "no_call", Fact.CALLS: "lacks_call", Fact.ARGUMENT: "lacks_argument", Fact.VALUE: "lacks_value"}


def surprise(chance, least):
    return -math.log(min(max(chance, least), 1))


def softsign(values):
    return values / (1 + np.abs(values))


def changes(action):
    return FEATURES.changes_of(action.tool, action.cue)


class Twin:
    def __init__(self, successes, owners, weights, ensemble, blend, ending):
        self.ensemble, self.blend, self.ending, self.turns = ensemble, blend, ending, []
        for number, run in enumerate(successes.runs):
            for turn in self.turns_of(described(run, successes.steps_of(number))):
                turn.owner, turn.weight = owners[number], weights[number]
                self.turns.append(turn)
        self.facts = {fact[2]: fact for turn in self.turns for step in turn.steps for fact in step.facts}

    def class_of(self, step):
        known = self.ensemble.classes.keys.tolist()
        return known.index(step.view.kind.key) + 2 if step.view.kind.key in known else 1

    def turns_of(self, steps):
        turns = []
        for step in steps:
            if step.starts_turn:
                turns.append(SimpleNamespace(steps=[], terms=step.terms, path=[END]))
            turns[-1].steps.append(step)
            step.before = turns[-1].path[-1]
            turns[-1].path += [] if step.is_aside else [self.class_of(step)]
        turns[-1].path += [] if steps[-1].view.reply else [END]
        for turn in turns:
            turn.has = {fact[2]: 1.0 for step in turn.steps for fact in step.facts}
            leaving = Counter(turn.path[:-1])
            for (before, taken), count in Counter(zip(turn.path, turn.path[1:], strict=False)).items():
                turn.has[before, taken], turn.has[before, "any"] = (
                    count / leaving[before] ** 0.5,
                    leaving[before] ** 0.5,
                )
        return turns

    def unit(self, terms):
        total = sum(turn.weight for turn in self.turns)
        counts = {term: sum(turn.weight for turn in self.turns if term in turn.terms) for term in terms}
        rarity = {term: max(math.log((total + 1.5) / (max(count, 1) + 0.5)), 1e-3) for term, count in counts.items()}
        return {term: own / math.hypot(*rarity.values()) for term, own in rarity.items()}

    def terms(self, run, views, excluded, task, actions, observations):
        """For each step, its terms by name; and the expectations, as (step, type, having, compared)."""
        steps, self.seen = described(run, views), [turn for turn in self.turns if turn.owner != excluded]
        self.found, self.expected, done = [defaultdict(float) for _ in steps], [], set()
        for turn in self.seen:
            turn.vector = getattr(turn, "vector", None) or self.unit(turn.terms)
        self.predict(steps, task, actions, observations)
        for turn in self.turns_of(steps):
            query = self.unit(turn.terms)
            cosines = [(sum(query[t] * own.vector[t] for t in turn.terms & own.terms), own) for own in self.seen]
            self.near = sorted((pair for pair in cosines if pair[0]), key=lambda pair: -round(pair[0], 6))[:30]
            for step in turn.steps:
                self.of_step(step, sum(own["writes"] - own["refused"] > 0.5 for own in self.found[: step.view.index]))
            done |= {fact for fact in turn.has if fact in self.facts and self.facts[fact][0] == Fact.CALLS}
            self.of_lacks(turn, done)
            if turn.steps[0] is steps[0]:
                unknown = turn.terms.difference(*(own.terms for own in self.seen))
                self.found[-1]["new_task"] = max(1 - self.near[0][0], 0) if self.near else 1
                self.found[-1]["new_words"] = len(unknown) / max(len(turn.terms), 1)
        last, terms = steps[-1].view, self.found[-1]
        terms["stop"] = surprise(self.after[END], 1e-4) if last.reply else self.choice(turn.path[-2], END, self.after)
        terms["ending"] = self.ending.surprise * bool(last.actions and same_call(last.actions[-1]))
        writes, messages = (
            sum(own["writes"] - own["refused"] > 0.5 for own in self.found),
            sum(not v.actions for v in views),
        )
        terms["concludes"] = (not last.actions and not last.reply) / max(writes + messages, 1) ** 2
        terms["concludes"] += terms["closes"] * (writes == 0)
        return self.found, self.expected

    def predict(self, steps, task, actions, observations):
        field, heads, size = self.ensemble.field, self.ensemble.heads, len(task)
        states, previous = np.append(task, 1) @ self.ensemble.start, 0

        def chances():
            odds = np.exp(np.einsum("mh,mhk->mk", softsign(states), heads.choice) + heads.choice_bias)
            return (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0)

        for step, action, observation in zip(steps, actions, observations, strict=True):
            own = np.array([1, step.failed, bool(step.view.reply), "?" in step.view.text, *action, *observation])
            change = own - previous if step.follows_itself else own * (not step.is_aside)
            change[4 : 4 + size] *= not step.follows_itself
            class_, step.chances, previous = self.class_of(step), chances(), own
            vectors = np.einsum("mh,mhd->md", softsign(states), heads.vectors) + heads.vector_bias[:, class_]
            step.error = np.square((vectors[:, size:] + action @ heads.consequence).mean(axis=0) - observation).mean()
            gate = 1 + softsign(np.einsum("mh,mhr,mrg->mg", states, field.down, field.up))
            states = (
                states
                + gate * (change[0] * field.by_class[:, class_] + change @ field.by_channel)
                - change[0] * field.leak * states
            )
        self.after = chances()

    def mass(self, outcome):
        return sum(cosine**3 * turn.weight * turn.has.get(outcome, 0) for cosine, turn in self.near)

    def total(self, outcome, turns=None):
        return sum(turn.weight * turn.has.get(outcome, 0) for turn in turns or self.seen)

    def chance(self, fact, condition):
        prior = (self.total(fact) + 0.2) / (self.total(condition) + 0.5)
        return min((self.mass(fact) + 0.02 * prior) / (self.mass(condition) + 0.02), 1)

    def choice(self, before, taken, by_cde):
        prior = (self.total((before, taken)) + 1 / len(by_cde)) / (self.total((before, "any")) + 1)
        weight, share = self.blend
        near = (self.mass((before, taken)) + weight * prior) / (self.mass((before, "any")) + weight)
        return surprise((1 - share) * near + share * by_cde[taken], 1e-4)

    def expect(self, step, type_, fact, condition):
        close = [turn for cosine, turn in self.near[:10] if cosine**3 >= 0.1 * self.near[0][0] ** 3]
        self.expected.append((step.view.index, type_, *(sum(own in t.has for t in close) for own in (fact, condition))))

    def of_step(self, step, earlier_writes):
        view, terms = step.view, self.found[step.view.index]
        terms["first_step"], terms["crashed"], terms["speaks"] = view.index == 0, step.crashed, not view.actions
        terms["new_claims"], wrote = terms["speaks"] * math.log1p(step.new_words), 0
        for action in view.actions:
            closes = FEATURES.closes.get(action.tool, 0)
            writes = changes(action) * (1 - closes)
            own = {"writes": writes, "closes": closes, "write_size": writes * math.log1p(len(action.values))}
            terms.update({name: max(terms[name], value) for name, value in own.items()})
            wrote = max(wrote, writes * (not action.failed))
        terms["refused"], terms["later_write"] = terms["writes"] - wrote, terms["writes"] * math.log1p(earlier_writes)
        if not step.is_aside:
            found = self.choice(step.before, self.class_of(step), step.chances)
            terms["kind"], terms["observation"] = math.log1p(found), math.log(np.clip(step.error + 0.5, 1, 8))
            terms["startling"] = max(found + (step.chances * np.log(step.chances)).sum() - 2, 0)
        for type_, subject, fact, condition, about in () if step.is_look_again else step.facts:
            if type_ not in HAS or (type_ == Fact.SOURCE and about.source != Source.NOWHERE):
                continue
            chance = self.chance(fact, condition)
            if type_ in (Fact.VALUE, Fact.SHAPE, Fact.RESULT_FORM):
                counts = [self.total(own[2], self.turns) for own in self.facts.values() if own[:2] == (type_, subject)]
                chance = max(chance, (sum(count for count in counts if count < 1.001) + 0.5) / (sum(counts) + 1))
            found = (surprise(chance, 0.005) - 1) * (changes(about) if HAS[type_] == "write" else 1)
            terms[HAS[type_]] = max(terms[HAS[type_]], found)
            if found > 0.7 and type_ in (Fact.CALLS, Fact.CALLS_AGAIN, Fact.ARGUMENT, Fact.VALUE):
                self.expect(step, type_, fact, condition)

    def of_lacks(self, turn, done):
        floor = 0.05 * (self.mass(0) + 0.02)
        lacked = [own for own in self.facts.values() if own[2] not in turn.has.keys() | done and own[3] in turn.has]
        chances = {own[2]: self.chance(*own[2:4]) for own in lacked if own[0] in LACKS and self.mass(own[2]) > floor}
        for fact, chance in chances.items():
            type_, _, _, condition, _ = self.facts[fact]
            step = [step for step in turn.steps if any(own[2] == condition for own in step.facts)][-1]
            terms = self.found[step.view.index]
            terms[LACKS[type_]] = max(terms[LACKS[type_]], surprise(1 - chance, 0.005))
            least = 0.3 if chances.get(key(Fact.ACTS), 0) > 0.85 else 0.65
            if type_ in (Fact.CALLS, Fact.ARGUMENT) and chance > least:
                self.expect(step, type_, fact, condition)
