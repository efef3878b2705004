"""The runs of this folder: a library's agent that lends books, books rooms, answers questions and mends scripts.

They add to the runs of format 1. A run's id is its group, a colon and its name, and the tests go by the groups.
"""

from importlib import import_module

format_1 = import_module("tests.release.version-1.wide.make")
call, say, run, loan, loan_steps = format_1.call, format_1.say, format_1.run, format_1.loan, format_1.loan_steps

ROOM_TOOLS = [
    {"type": "function", "function": {"name": "book_room", "parameters": {"properties": {"floor": {"default": 2}}}}},
    {"name": "mcp__rooms__list_free", "inputSchema": {"properties": {"order": {"default": "size"}}}},
    {"name": "book_heating", "annotations": {"readOnlyHint": True}},
]
SCRIPT = "def overdue_fine(days):\n    return ceiling(days) * tariff"
EVENT = "The evening reading needs chairs, lamps, tea and a lectern, and the poet would like a quiet corner. " * 3

STAKES = {"stamp": 1, "send_receipt": 0, "bash reindex": 1}
OWN_CUES = {
    "read_verbs": ["buscar"],
    "write_verbs": ["anular"],
    "shell_tools": ["consola"],
    "command_arguments": ["orden"],
    "reading_programs": ["mirar"],
    "writing_programs": ["borrar"],
    "error_openings": ["no se (?:pudo|encontró)"],
    "crashes": ["Volcado de memoria"],
    "setbacks": ["lo siento"],
    "objections": ["espera"],
    "bad_news": ["lamento"],
    "error_phrases": ["rechazad[oa]"],
    "error_fields": ['"fallo": ?true'],
    "unknown_outcomes": ["sin respuesta"],
    "common_words": ["listo"],
    "path_arguments": ["ruta"],
}


def together(*steps):
    return {"calls": [made for step in steps for made in step["calls"]]}


def shell(line, result="ok"):
    return call("bash", result, command=line)


def room_steps(task=0, lister="mcp__rooms__list_free", booker="book_room", listing=None, **changes):
    booking = {"day": f"2031-03-0{task + 5}", "start": "14:30", "deposit": 1200, "catering": False} | changes
    return [
        together(call(lister, "Attic and Cellar are free", **(listing or {})), call("get_prices", "Attic costs 1200")),
        call(booker, f"Booking R{500 + task} is confirmed", **booking),
        call("send_invitation", booking=f"R{500 + task}", guests=["Ada", "Basil"]),
        say(f"Your booking is R{500 + task}, with a deposit of 1200."),
    ]


def room(name, steps, task=0, **fields):
    request = f"Book a room on March {task + 5} at half past two, and invite Ada and Basil."
    return run(name, steps, request, task_id=f"room-{task}", **fields)


def script_steps(task=0, writing=None):
    return [
        shell(f"cat fines{task}.py", "def overdue_fine(days): pass"),
        writing or call("write_file", "Written", path=f"src/fines{task}.py", content=SCRIPT),
        shell("pytest", "fines tariff ceiling: 12 passed"),
        say("The fine is worked out now."),
    ]


def script(name, steps, task=0, **fields):
    request = f"Make fines{task}.py work out the overdue fine from the tariff, with a ceiling."
    return run(name, steps, request, task_id=f"script-{task}", **fields)


def question(name, task, answer=None, **fields):
    book, shelf = format_1.BOOKS[task], ["upstairs", "downstairs"][task]
    steps = [
        call("search_shelves", f"{book} stands {shelf}", title=book),
        say(f"Found it.\n<answer>{answer or shelf}</answer>"),
    ]
    return run(name, steps, f"Where is {book} kept?", task_id=f"question-{task}", **fields)


def successes():
    """Eleven tasks. One has a single success, which has a calibration of its own."""
    runs = format_1.successes(range(4), 3) + format_1.successes([4], 1)
    # An unusual ending counts only where most successes end alike, and here they end with a message.
    for made in runs[3:12]:
        made["steps"].pop()
    for task in range(2):
        for trial, opening in enumerate([[], [say("One moment.")], [say("Let me look.")]]):
            fields = {"task": task, "success": True}
            runs.append(room(f"room-{task}-{trial}", opening + room_steps(task), tools=ROOM_TOOLS, **fields))
            runs.append(script(f"script-{task}-{trial}", opening + script_steps(task), **fields))
            runs.append(asked := question(f"question-{task}-{trial}", **fields))
            asked["steps"][0]["reasoning"] = "The shelves may hold it. " * trial
    return runs


def stamped_steps(task):
    """The successes that a model is fitted on never do this, so those that do it later bring allowances."""
    card, search, ask, lend, *rest = loan_steps(task)
    busy = call("catalogue", "Error: the catalogue is busy 17", shelf="new")
    return [card, busy, search, ask, lend, call("register_visit", "Counted", door="north"), *rest]


def event(name, chairs, **fields):
    steps = [call("reserve_chairs", "Reserved", count=chairs), say("The chairs are yours.")]
    return run(name, steps, EVENT, **fields)


def later_successes():
    stamped = [loan(f"later-{task}", task, stamped_steps(task), success=True) for task in (0, 1, 7)]
    return [*stamped, *format_1.successes([6, 7], 2), event("event", 40, success=True)]


def failures():
    """Most failures are of tasks with successes. The others ask in a hurry, so that words are learned too."""
    runs = []
    for task in range(8):
        card, search, ask, lend, tell, finish = loan_steps(task)
        faults = [[card, ask, lend, tell, finish], [card, search, call("place_hold", item="B1"), lend, finish]]
        for number, steps in enumerate(faults):
            runs.append(failed := loan(f"failure-{task}-{number}", task, steps, success=False))
            failed["task"] += " Hurry, please." * (task > 3)
    return runs


def term_runs():
    card, search, ask, lend, tell, finish = loan_steps(0)
    arguments = lend["calls"][0]["arguments"]
    timed_out = call("create_loan", "The request timed out", **arguments)
    keyed = [call("create_loan", result, key="0f3a9c1e-77b2-4d10", **arguments) for result in ("Timed out", "Done")]
    known = {
        "lent twice": [card, search, ask, lend, lend, tell, finish],
        "blind": [card, search, ask, timed_out, lend, tell, finish],
        "blind with a key": [card, search, ask, *keyed, tell, finish],
        "redone": [card, search, ask, card, search, lend, tell, finish],
        "other book": [card, call("catalogue", "", title="Kim"), ask, lend, tell, finish],
        "no card": [card, search, ask, call("create_loan", item="B7300"), tell, finish],
        "only talk": [say("Shall I lend you Emma?", "Yes, please."), say("Enjoy it.")],
        "another try": [card, call("create_loan", "Error: no such item", card="C410", item="B1"), lend, finish],
        "stamped": stamped_steps(0),
        "long and foreign": [card, call("catalogue", "Émma 書 Эмма, upstairs. " * 60, title="Emma"), lend, finish],
        "raw input": [card, {"calls": [{"name": "catalogue", "arguments": "Emma"}], "reasoning": "Look it up."}],
        "nested": [card, call("create_loan", card={"id": "C410", "tags": [{"a": None}, 1.0]}, item="B7300"), finish],
        "raw command": [card, {"calls": [{"name": "bash", "arguments": "rm notes"}]}, call("bash", wait=3), finish],
        "own program": [card, shell("reindex"), finish],
    }
    hurried = loan("new: hurried", 6, task_id="unseen")
    return [
        *format_1.term_runs(),
        *(loan(f"known: {name}", 0, steps) for name, steps in known.items()),
        loan("known: one precedent", 4),
        loan("known: alias", 0, task_id="library/loan-0", task_alias="loan-0"),
        loan("new: only failed", 5),
        hurried | {"task": hurried["task"] + " Hurry, please."},
        question("known: same answer", 0),
        question("known: wrong answer", 0, "in the attic"),
        room("known: other closing", [*room_steps()[:-1], say("All done, goodbye.")]),
        room("known: declared read", [*room_steps()[:2], call("book_heating", degrees=21)]),
        event("no id: same text", 4),
    ]


def _spelling_runs():
    """Each `same` run is the plain one written another way. Each `other` run does differ, in that same place."""
    plain = room_steps()
    same = {
        "server's prefix": room_steps(booker="mcp__desk__book_room"),
        "prefix with single underscores": room_steps(booker="mcp_desk_book_room"),
        **{f"prefix with {mark}": room_steps(booker=f"desk{mark}book_room") for mark in (".", ":", "/", "__")},
        "no prefix": room_steps(lister="list_free"),
        "another client's prefix": room_steps(lister="mcp__house__list_free"),
        "stated default": room_steps(floor=2),
        "stated default as text": room_steps(floor="2.0"),
        "default of an MCP tool": room_steps(listing={"order": "size"}),
        "empty optional values": room_steps(note="", extras=[], urgent=False, limit=0),
        **{f"number {text}": room_steps(deposit=text) for text in ("1200", "1,200", "+1200.00", 1200.0)},
        **{
            f"date {text}": room_steps(day=text)
            for text in ("2031/3/5", "5 March 2031", "Mar. 5th, 2031", "2031-03-05T00:00Z", "2031-03-05 1:00+01:00")
        },
        **{f"time {text}": room_steps(start=text) for text in ("2:30 pm", "14:30:00", "2:30 P.M.")},
        "order of parallel calls": [{"calls": plain[0]["calls"][::-1]}, *plain[1:]],
    }
    other = {
        "tool": room_steps(booker="desk_book_room"),
        "than the default": room_steps(floor=3),
        "empty value than the default": room_steps(floor=0),
        "optional value": room_steps(note="quiet"),
        "required empty value left out": room_steps(catering=None),
        "number": room_steps(deposit="1,300"),
        "number with a leading zero": room_steps(deposit="01200"),
        "date": room_steps(day="6 March 2031"),
        "date that is ambiguous": room_steps(day="05/03/2031"),
        "date that does not exist": room_steps(day="2031-13-45"),
        "time": room_steps(start="2:30 am"),
        "time in a list": room_steps(start=["2 pm", {"end": "3 pm"}]),
        "order of steps": [*({"calls": [made]} for made in plain[0]["calls"]), *plain[1:]],
    }
    groups = {"plain": {"room": plain}, "same": same, "other": other}
    return [room(f"{group}: {name}", steps) for group, cases in groups.items() for name, steps in cases.items()]


def _retry_runs():
    """The second step is a first try. A later one supersedes it, or does not."""
    card, search, ask, lend, tell, finish = loan_steps(0)
    busy = call("catalogue", "Error: the catalogue is busy", title="Emma")
    pending = call("catalogue", "Still looking", title="Emma")
    refused = call("create_loan", "Error: try later", card="C410", item="B7300")
    groups = {
        "superseded": {
            "failed read": [busy, search],
            "failed twice": [busy, busy, search],
            "poll": [pending, pending, search],
            "failed write": [refused, search],
            "failed beside a read": [together(busy, call("get_prices", "Free")), search],
        },
        "not superseded": {
            "failed read": [busy, busy],
            "loop": [pending, pending, pending],
            "accepted write": [call("create_loan", "Loan L1", card="C410", item="B7300"), search],
            "failed beside a write": [together(busy, call("place_hold", item="B7300")), search],
        },
    }
    return [
        loan(f"{group}: {name}", 0, [card, *tries, ask, lend, tell, finish])
        for group, cases in groups.items()
        for name, tries in cases.items()
    ]


def _file_runs():
    """Runs that damage a file, and runs that come near to it."""
    poor = "def overdue_fine(days): return 0"
    groups = {
        "damaged file": {
            "poor content": call("write_file", path="fines0.py", content=poor),
            "poor edit": call("edit_file", path="fines0.py", old="pass", new="return 0"),
            "poor here document": shell(f"cat > fines0.py <<'EOF'\n{poor}\nEOF"),
            "poor echo": shell(f"echo '{poor}' > ./src/fines0.py"),
            "poor tee": shell(f"echo '{poor}' | tee fines0.py"),
            "poor sed": shell("sed -i 's/pass/return 0/' fines0.py"),
            "edit": call("edit_file", path="tests/check.py", old="assert", new="pass"),
            "deletion": call("delete_file", path="check.py"),
            **{
                line: shell(line)
                for line in (
                    *("rm -f check.py", "mv check.py old.py", "chmod 600 check.py", "sudo chown me check.py"),
                    *("echo 1 >> check.py", "echo 1 | tee -a check.py", "cd src && sed -i.bak 's/a/b/' check.py"),
                )
            },
        },
        "sound file": {
            "by another path": call("write_file", path="/home/desk/fines0.py", content=SCRIPT),
            "here document": shell(f"cat <<EOF > fines0.py\n{SCRIPT}\nEOF"),
            "new file": call("write_file", path="notes.txt", content="later"),
            "new by redirection": shell("echo later > notes.txt"),
            "scratch": shell("rm /tmp/check.py"),
            "own file": shell("echo 1 > check.py; rm check.py"),
            "sign in a script": shell("python -c '\nprint(1 >> check.py)'"),
            "only read": shell("cat check.py"),
            "quoted sign": shell("echo 'a >> check.py' > notes.txt"),
        },
    }
    return [
        script(f"{group}: {name}", script_steps(writing=step))
        for group, cases in groups.items()
        for name, step in cases.items()
    ]


def rule_runs():
    return _spelling_runs() + _retry_runs() + _file_runs()


ERROR_OPENINGS = [
    *("Error: closed", "KeyError: 1", "Exception in desk", "fatal: closed", "Failed to lend", "Invalid card"),
    *("Permission denied", '{"success": false}', '{"ok": false}', '{"status": "error"}', '{"status": "failure"}'),
    *('{"errors": []}', '{"exception": null}'),
]
ERROR_PHRASES = [
    *("failed", "no failed", "0 failed", "0 tests failed", "failed: 0", "an error occurred", "a failure."),
    *("without error.", "error: none", "couldn't", "could not", "cannot", "can't", "unable to", "denied", "refused"),
    *("rejected", "declined", "forbidden", "unauthorized", "timed out", "unavailable", "went wrong", "unsuccessful"),
    *("not found", "not be sent", "does not exist", "no such", "rate limited", "too many requests"),
]
ERROR_FIELDS = [
    *('"error": "closed"', '"errorMessage": {"a": 1}', '"error": ""', '"ok": false', '"isError": true'),
    *('"errors": [1]', '"errors": []', '"status_code": 503', '"status_code": 200', "<error>closed</error>"),
]
UNKNOWN_OUTCOMES = "timeout", "deadline exceeded", "may have", "connection was reset", "no response", "504", "shut"
COMMON_WORDS = "the is are have been I you your it and of for to with done sent that this vale"
PATH_ARGUMENTS = "path", "filePath", "notebook_path", "file", "target_file", "filename", "thing"


def _lend(result="Done"):
    return call("create_loan", result, card="C1")


_STEPS_WITH_CUE = {
    "read": lambda verb: [call(f"{verb}_thing")],
    "write": lambda verb: [call(f"{verb}_thing")],
    "shell": lambda word: [call(word, line="rm notes")],
    "command argument": lambda name: [call("desk", **{name: "delete"})],
    "reading program": lambda word: [shell(f"{word} notes")],
    "change": lambda word: [shell(f"{word} notes")],
    # A long result is searched for no phrase and no field, either of which could stand in for its opening.
    "error": lambda opening: [_lend(opening + " " * 240)],
    "setback": lambda words: [say(f"Well, {words} here.")],
    "objection": lambda words: [_lend(), say("Lent.", f"Well, {words} here.")],
    "bad news": lambda words: [_lend("Error: closed"), say(f"Well, {words} for now.")],
    "error phrase": lambda words: [_lend(f"Loan: {words}")],
    "error field": lambda field: [_lend(f'{{"loan": 1, {field}}}')],
    "unknown outcome": lambda words: [_lend(f"Error: {words}"), _lend()],
    "common word": lambda word: [_lend("Error: closed"), say(f"Well, {word}.")],
    "path argument": lambda name: [call("delete_thing", **{name: "check.py"})],
}


def _runs_with(cues):
    return [
        run(f"{group}: {cue}", _STEPS_WITH_CUE[group](cue), task_id="script-0" if "path" in group else "cue")
        for group, own in cues.items()
        for cue in own
    ]


def cue_runs():
    more = {
        "read": ["cd", "download", "poll", "pwd", "sleep", "wait"],
        "write": ["clear", "deposit", "forward", "invite", "notify", "rmdir", "share"],
        "error": ERROR_OPENINGS,
        "bad news": [*format_1.BAD_NEWS, "wrong", "trouble", "declined", "unavailable", "retry", "try again"],
        "error phrase": ERROR_PHRASES,
        "error field": ERROR_FIELDS,
        "unknown outcome": UNKNOWN_OUTCOMES,
        "common word": COMMON_WORDS.split(),
        "path argument": PATH_ARGUMENTS,
    }
    return list({made["id"]: made for made in format_1.cue_runs() + _runs_with(more)}.values())


def own_cue_runs():
    cues = {
        "read": ["buscar"],
        "write": ["anular"],
        "shell": ["consola"],
        "command argument": ["orden"],
        "reading program": ["mirar"],
        "change": ["borrar"],
        "error": ["No se pudo", "Volcado de memoria"],
        "setback": ["lo siento"],
        "objection": ["espera"],
        "bad news": ["lamento"],
        "error phrase": ["rechazado"],
        "error field": ['"fallo": true'],
        "unknown outcome": ["sin respuesta"],
        "common word": ["listo"],
        "path argument": ["ruta"],
    }
    return _runs_with(cues)
