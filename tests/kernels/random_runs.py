"""Runs made of so few words, tools and values that retries, read-backs and repeated requests are common."""

import random

from msgspec.structs import replace

from oat import Call, Run, Step
from oat._features.batch import Batch
from oat._features.settings import FeatureSettings

WORDS = ["book", "seat", "please", "refund", "yes", "no", "the", "A1", "B22", "c3", "40", "lamp", "done", "why?"]
TOOLS = ["get_order", "get_order", "list_seats", "update_order", "update_order", "frobnicate", "submit", "ping"]
FEATURES = replace(FeatureSettings.shipped(), changes={"frobnicate": 0.6}, closes={"submit": 0.8}, excused=["ping"])


def batch_of(runs, past=None):
    return Batch(runs, {}, FEATURES, past)


def random_runs(seed, count):
    rng = random.Random(seed)

    def text(most):
        return " ".join(rng.choices(WORDS, k=rng.randint(0, most)))

    def call():
        values = ["A1", "B22", "lamp", "N7", "2024-1-5", "nowhere", text(8)]
        arguments = {name: rng.choice(values) for name in rng.sample(["id", "note"], rng.choice([0, 1, 1, 1, 2]))}
        return Call(rng.choice(TOOLS), arguments, rng.choice([text(12), "made N7", "[]", None]), rng.random() < 0.2)

    def steps():
        made = []
        for _ in range(rng.randint(1, 14)):
            calls = [call() for _ in range(rng.choice([0, 1, 1, 1, 3]))]
            if made and rng.random() < 0.35:
                earlier = rng.choice(made[-3:]).calls
                calls = [
                    replace(own, result=rng.choice([own.result, "ok"]), error=rng.random() < 0.2) for own in earlier
                ]
            reply = rng.choice(["", "", "", text(5), "Traceback (most recent call last):\nValueError: no"])
            made.append(Step(0, text=text(6), reasoning=text(1), calls=calls, reply=reply))
        return made

    return [Run(id=str(n), task=text(7), context=text(3), steps=steps()) for n in range(count)]
