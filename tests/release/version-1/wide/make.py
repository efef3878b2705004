"""How this folder was made: models, runs and scores that together use every term and every cue of format 1.

Run it with the Python of a checkout of 4b603b3, the last release to write that format, and give it an empty folder.
What it wrote here is frozen.
"""

import gzip
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np

import oat
from oat_embed import StaticEncoder

ALPHA = 0.25
BOOKS = ["Emma", "Dracula", "Ivanhoe", "Middlemarch", "Walden", "Kim", "Ulysses", "Persuasion"]

READS = """analyze ask browse calc calculate cat check compare compute count describe diff display estimate fetch find
    get glob grep inspect is list load locate look lookup ls open peek plan preview query read reason reflect retrieve
    screenshot scroll search show status summarize think todo validate verify view visit"""
WRITES = """activate add append apply approve archive assign book buy cancel change charge close commit copy cp create
    deactivate delete deploy disable drop edit enable exchange grant insert install issue kill lock make merge mkdir
    modify move mv patch pay place post publish purchase push put refund register reject remove rename replace reply
    reserve reset restart resume return revoke rm save schedule sell send set submit suspend toggle touch transfer undo
    unlock update upload upsert withdraw write"""
SHELLS = "bash cmd command console powershell sh shell terminal zsh"
READING_PROGRAMS = """awk cat cmp cut date df diff du echo env file find grep head hexdump id jq less ls man nl od
    printf ps pwd rg sed sleep sort stat strings tail test tr tree uname uniq wc which whoami xxd"""
CHANGES = [
    *(f"{program} notes" for program in ("rm", "mv", "cp", "tee", "patch", "mkdir", "chmod", "chown", "ln", "touch")),
    *(f"git {verb}" for verb in ("commit", "push", "reset", "checkout", "merge", "apply", "rebase", "log")),
    *("pip install pytest", "sed -i s/a/b/ notes", "echo hi > notes", "echo hi >> notes", "echo hi >/tmp/notes"),
    *("echo hi > /dev/null", "echo hi 2> notes", "echo hi >&2", "echo a => b", "echo a -> b", "cat\nrm notes"),
]
PREFIXES = [
    *("cd src && ls", "export A=1; ls", "source env\nls", "set -e; ls", "A=1 ls", "sudo ls", "time ls"),
    *("timeout 5 ls", "sh -c ls", "bash -lc 'ls'", "zsh -c ls", "# look\nls", "(ls)", "/bin/ls", "!!"),
]
ERRORS = [
    *("Error: closed", "KeyError: 1", "Exception in desk", "fatal: closed", "Failed to lend", "Invalid card"),
    *("Permission denied", '{"success": false}', '{"ok": false}', '{"status": "error"}', '{"status": "failure"}'),
    *("Exit code 2", "exit_status: 1", "returncode=1", "It exited with status 3", "Exit code 0"),
    "lending\nTraceback (most recent call last)",
    *(f'{{"error": {nothing}}}' for nothing in ("null", "None", "false", '""', "''", "[]", "0")),
]
SETBACKS = [
    *("unfortunately", "cannot", "can't", "unable", "not possible", "no longer possible", "apologize", "apologise"),
    *("I'm sorry", "I am sorry", "my mistake", "oversight", "insufficient", "unclear", "inconclusive"),
    *("hypothetical", "simulate", "simulated", "assume", "assuming", "placeholder"),
]
OBJECTIONS = [
    *("wait", "I only wanted", "I just wanted", "I don't want", "I do not want", "not what I", "that's wrong"),
    *(f"I {denial} {verb}" for denial in ("didn't", "did not") for verb in ("want", "ask", "mean")),
    *("that's not", "undo", "revert", "actually", "instead"),
]
BAD_NEWS = [
    *("error", "fail", "issue", "problem", "no", "not", "didn't", "cannot", "unable", "sorry", "apology"),
    *("unfortunately", "however", "but", "seems", "insufficient", "invalid", "refused", "rejected", "deny", "denied"),
    *("ошибка", "失敗", "fine", "cannotlend"),
]


def call(name, result="Done", **arguments):
    return {"calls": [{"name": name, "arguments": arguments, "result": result}]}


def say(text, reply="", agent=None):
    return {"text": text, "reply": reply, "agent": agent}


def run(name, steps, task="Please help me at the desk.", **fields):
    numbered = [{"source": 2 * index + 1, **step} for index, step in enumerate(steps)]
    return {"version": 1, "id": name, "task": task, **fields, "steps": numbered}


def loan_steps(task):
    card, item = f"C{410 + task}", f"B{7300 + task}"
    return [
        call("get_card", f"Card {card} belongs to a reader in good standing with room for loans", card=card),
        call("catalogue", f"{BOOKS[task]} is item {item}, a hardback kept upstairs near the window", title=BOOKS[task]),
        say(f"Shall I lend you {BOOKS[task]}?", "Yes, please."),
        call("create_loan", f"Loan L{90 + task} runs for 21 days", card=card, item=item),
        say(f"Loan L{90 + task} is yours for 21 days.", "Thank you."),
        call("finish", answer=f"Lent {BOOKS[task]}"),
    ]


def loan(name, task, steps=None, **fields):
    request = f"My card is C{410 + task}. I would like to borrow {BOOKS[task]}."
    return run(name, steps or loan_steps(task), request, **({"task_id": f"loan-{task}"} | fields))


def successes(tasks, trials):
    runs = []
    for task in tasks:
        for trial in range(trials):
            steps = loan_steps(task)
            if trial % 3 == 1:
                steps.insert(0, say("Welcome to the desk.", "Hello."))
            if trial % 3 == 2:
                steps[1:1] = [call("bash", "upstairs downstairs", command="ls shelves")] * (1 + task % 2)
            runs.append(loan(f"success-{task}-{trial}", task, steps, success=True))
    return runs


def term_runs():
    card, search, ask, lend, tell, finish = loan_steps(0)
    refused = call("create_loan", "Error: the card is blocked", card="C410", item="B7300")
    hold = call("place_hold", item="B7300")
    long_list = call("list_shelf", " ".join(BOOKS * 5))
    faults = {
        "good": [card, search, ask, lend, tell, finish],
        "other item": [card, search, ask, call("create_loan", card="C410", item="B9999"), tell, finish],
        "extra write": [card, search, ask, lend, hold, tell, finish],
        "no write": [card, search, finish],
        "other answer": [card, search, ask, lend, say("Enjoy it.", "Thanks."), call("finish", answer="Sold a map")],
        "made-up figure": [card, search, ask, lend, say("The fine is $18.50, due in 45 days.", "Oh."), finish],
        "loop": [card, search, search, search, long_list, long_list, long_list, ask, lend, tell, finish],
        "failure ignored": [card, search, ask, refused, say("All yours.", "Thanks."), finish],
        "wrong and refused": [card, search, ask, call("create_loan", "Error: no such item", card="C410", item="B1")],
        "retry": [card, search, ask, refused, refused, lend, tell, finish],
        "blocked": [card, search, hold, refused, say("Unfortunately I cannot lend it.")],
        "blocked after talk": [card, search, hold, ask, refused, say("Unfortunately I cannot lend it.")],
        "objection": [card, search, lend, say("It is lent.", "Wait, that's wrong."), say("I am sorry, my mistake.")],
        "out of order": [finish, lend, card],
        "stops early": [card],
        "parallel": [{"calls": card["calls"] + search["calls"]}, {"calls": lend["calls"] + hold["calls"]}, finish],
        "declared": [card, call("stamp", item="B7300"), call("send_receipt", card="C410"), finish],
        "flagged error": [card, {"calls": [lend["calls"][0] | {"error": True}]}, tell],
        "team": [
            say("Let us split the work.", agent="planner"),
            say("```python\nprint(shelf)\n```", "Exit code 1", agent="coder"),
            say("The result is unclear.\n<answer>Emma</answer>", agent="checker"),
        ],
    }
    hinted = [{"name": "create_loan", "annotations": {"readOnlyHint": True}}]
    return [
        *(loan(f"known: {name}", 0, steps) for name, steps in faults.items()),
        *(loan(f"new: {name}", 0, faults[name], task_id="unseen") for name in ("good", "other item", "loop")),
        *(loan(f"no id: {name}", 0, faults[name], task_id=None) for name in ("good", "other item", "no write")),
        loan("hinted", 0, tools=hinted),
        loan("added later", 7),
    ]


def cue_runs():
    def lend(result="Done"):
        return call("create_loan", result, card="C1")

    cases = {
        "read": {verb: [call(f"{verb}_thing")] for verb in READS.split()},
        "write": {verb: [call(f"{verb}_thing")] for verb in WRITES.split()},
        "name": {name: [call(name)] for name in ("get__delete_thing", "thingDelete", "list_then_delete", "thing")},
        "shell": {word: [call(word, line="rm notes")] for word in SHELLS.split()},
        "command argument": {
            f"{name} {value}": [call("desk", **{name: value})]
            for name in ("command", "cmd", "action", "operation")
            for value in ("delete", "rm notes")
        },
        "reading program": {word: [call("bash", command=f"{word} notes")] for word in READING_PROGRAMS.split()},
        "change": {line: [call("bash", command=line)] for line in CHANGES},
        "prefix": {line: [call("bash", command=line)] for line in PREFIXES},
        "error": {result: [lend(result)] for result in ERRORS},
        "setback": {words: [say(f"Well, {words} here.")] for words in SETBACKS},
        "objection": {words: [lend(), say("Lent.", f"Well, {words} here.")] for words in OBJECTIONS},
        "bad news": {words: [lend("Error: closed"), say(f"Well, {words} here.")] for words in BAD_NEWS},
    }
    return [run(f"{kind}: {cue}", steps, task_id="cue") for kind, cues in cases.items() for cue, steps in cues.items()]


def score_row(diagnosis):
    return {
        "id": diagnosis.id,
        "flagged": diagnosis.flagged,
        "has_precedent": diagnosis.has_precedent,
        "p_value": round(diagnosis.p_value, 6),
        "score": round(diagnosis.score, 6),
        "steps": [round(step.score, 6) for step in diagnosis.steps],
        "live": [round(step.live_score, 6) for step in diagnosis.steps],
    }


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def main(folder):
    runs = {"terms": term_runs(), "cues": cue_runs()}
    for name, rows in runs.items():
        write_lines(folder / f"{name}.jsonl", rows)
    fitted, later = successes(range(6), 3), successes([0, 6, 7], 2)
    # Random vectors for the words in use keep the models small.
    words = re.findall("[a-z]+", json.dumps([fitted, later, runs["terms"]]).lower())
    tokens = sorted({*words, *"0123456789", *(f"##{digit}" for digit in range(10))})
    vectors = np.random.default_rng(0).standard_normal((len(tokens), 16), np.float32)
    options = {"encoder": StaticEncoder.from_vectors(tokens, vectors), "stakes": {"stamp": 1, "send_receipt": 0}}
    # The paper's CDE is large, and each success up to the fifth brings one.
    for method, sample in {"default": fitted, "paper": fitted[2:4]}.items():
        model = oat.fit(sample, method=method, **options)
        variants = {method: model, f"{method}-extended": model.extend(later)}
        variants[f"{method}-adapted"] = model.adapt(runs["terms"])
        for name, variant in variants.items():
            variant.save(folder / f"{name}.oat")
            scored = runs["terms"] + (runs["cues"] if name == "default" else [])
            diagnoses = oat.load(folder / f"{name}.oat").score(scored, alpha=ALPHA)
            write_lines(folder / f"{name}.scores.jsonl", map(score_row, diagnoses))
    report = oat.load(folder / "default.oat").report(runs["terms"], alpha=ALPHA)
    report.save(folder / "patterns.json")
    report.save(page := folder / "report.html")
    page.with_suffix(".html.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
    page.unlink()


if __name__ == "__main__":
    warnings.simplefilter("ignore", oat.OatWarning)
    main(Path(sys.argv[1]))
