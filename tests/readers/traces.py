"""One conversation, written out in every format, and helpers to save and compare runs."""

import json

import msgspec

from oat._data.readers import ReadOptions, Tally, stream
from oat._data.runs import Call, Run, Skipped, Step

SYSTEM = "You run a library's loan desk."
TASK = "Please renew my loan of Middlemarch. My card is C-204."
FOLLOW_UP = "Yes, for two weeks, café hours permitting."
# Each turn: text, calls as (name, arguments, result), and what the person then said.
TURNS = [
    (
        "Let me look that up.",
        [("find_member", {"card": "C-204"}, '{"name": "Ada"}'), ("list_loans", {"card": "C-204"}, "L-77 Middlemarch")],
        "",
    ),
    ("Shall I renew loan L-77?", [], FOLLOW_UP),
    ("", [("renew_loan", {"loan": "L-77", "days": 14}, "due on 9 March")], ""),
    ("It is now due on 9 March.", [], ""),
]
EXPECTED = (TASK, SYSTEM, [(None, text, "", [Call(*call) for call in calls], reply) for text, calls, reply in TURNS])


def scored(run):
    """All that scoring reads."""
    return run.task, run.context, [(s.agent, s.text, s.reasoning, s.calls, s.reply) for s in run.steps]


def calls(run):
    return [(call.name, call.arguments, call.result) for step in run.steps for call in step.calls]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save(path, content):
    """Write text or bytes as they are, a list to a .jsonl file as lines, and anything else as JSON."""
    if not isinstance(content, str | bytes):
        content = lines(content) if path.suffix == ".jsonl" else json.dumps(content, indent=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def found(source, **options):
    """The runs, the errors and the tally."""
    tally = Tally()
    results = list(stream(source, ReadOptions(**options), tally))
    return [r for r in results if isinstance(r, Run)], [r.error for r in results if isinstance(r, Skipped)], tally


def only(source, **options):
    runs, errors, _ = found(source, **options)
    assert (len(runs), errors) == (1, [])
    return runs[0]


def refusal(source, **options):
    runs, errors, _ = found(source, **options)
    assert (runs, len(errors)) == ([], 1)
    return errors[0]


def user(text):
    return {"role": "user", "content": text}


def said(text, *made):
    """An assistant message, with calls as (id, name, arguments)."""
    listed = [{"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}} for i, n, a in made]
    return {"role": "assistant", "content": text} | ({"tool_calls": listed} if listed else {})


def answer(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def brief(run_id=None, **fields):
    """A plain run of two steps."""
    return {"id": run_id, "messages": [user("Open?"), said("Yes."), user("Until?"), said("Six.")], **fields}


def _written(system, person, turn, results):
    """The conversation as a flat list, given how a format writes each kind of message."""
    records = [*system(SYSTEM), *person(TASK)]
    for n, (text, made, reply) in enumerate(TURNS):
        numbered = [(f"c{n}{k}", *call) for k, call in enumerate(made)]
        records += turn(text, numbered) + (results(numbered) if numbered else []) + (person(reply) if reply else [])
    return records


def openai():
    return _written(
        lambda text: [{"role": "system", "content": text}],
        lambda text: [user(text)],
        lambda text, made: [said(text or None, *(call[:3] for call in made))],
        lambda made: [answer(i, result) for i, _, _, result in made],
    )


def responses():
    items = _written(
        lambda text: [],
        lambda text: [{"role": "user", "content": [{"type": "input_text", "text": text}]}],
        lambda text, made: (
            [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}][: len(text)]
            + [
                {"type": "function_call", "id": "fc", "call_id": i, "name": n, "arguments": json.dumps(a)}
                for i, n, a, _ in made
            ]
        ),
        lambda made: [{"type": "function_call_output", "call_id": i, "output": result} for i, _, _, result in made],
    )
    return {"instructions": SYSTEM, "input": items}


def anthropic():
    def turn(text, made):
        blocks = [{"type": "tool_use", "id": i, "name": name, "input": given} for i, name, given, _ in made]
        return [{"role": "assistant", "content": [{"type": "text", "text": text}][: len(text)] + blocks}]

    def results(made):
        return [user([{"type": "tool_result", "tool_use_id": i, "content": result} for i, _, _, result in made])]

    messages = _written(lambda text: [], lambda text: [user(text)], turn, results)
    return {"system": [{"type": "text", "text": SYSTEM}], "messages": messages}


def langchain(form="plain"):
    def message(kind, **fields):
        if form == "constructor":
            name = {"ai": "AI"}.get(kind, kind.title()) + "Message"
            return [{"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": fields}]
        return [{"type": kind, "data": fields} if form == "data" else {"type": kind, **fields}]

    return _written(
        lambda text: message("system", content=text),
        lambda text: message("human", content=text),
        lambda text, made: message(
            "ai",
            content=text,
            tool_calls=[{"id": i, "name": name, "args": given} for i, name, given, _ in made],
            additional_kwargs=said(None, *(call[:3] for call in made)) | {"role": None},
        ),
        lambda made: [m for i, _, _, result in made for m in message("tool", content=result, tool_call_id=i)],
    )


def atif(**fields):
    def turn(text, made):
        listed = [{"tool_call_id": i, "function_name": name, "arguments": given} for i, name, given, _ in made]
        results = [{"source_call_id": i, "content": result} for i, _, _, result in reversed(made)]
        return [{"source": "agent", "message": text, "tool_calls": listed, "observation": {"results": results}}]

    steps = _written(
        lambda text: [{"source": "system", "message": text}],
        lambda text: [{"source": "user", "message": text}],
        turn,
        lambda made: [],
    )
    return {"schema_version": "ATIF-v1.6", "session_id": "s1", "agent": {"name": "desk"}, "steps": steps, **fields}


def sharegpt(dialect):
    def turn(text, made):
        tags = [f"<tool_call>\n{json.dumps({'name': n, 'arguments': a})}\n</tool_call>" for _, n, a, _ in made]
        return [{"from": "gpt", "value": "\n".join([text, *tags]).strip()}]

    def results(made):
        tags = "\n".join(f"<tool_response>\n{result}\n</tool_response>" for *_, result in made)
        return [{"from": dialect, "value": tags}]

    turns = _written(lambda text: [], lambda text: [{"from": "human", "value": text}], turn, results)
    return {"system": SYSTEM, "conversations": turns}


def tau2():
    def turn(text, made):
        listed = [{"id": i, "name": name, "arguments": given, "requestor": "assistant"} for i, name, given, _ in made]
        return [{"role": "assistant", "content": text, "tool_calls": listed or None}]

    messages = _written(
        lambda text: [],
        lambda text: [user(text)],
        turn,
        lambda made: [{"role": "tool", "id": i, "content": r, "error": False} for i, _, _, r in reversed(made)],
    )
    simulation = {"id": "s1", "task_id": 7, "messages": messages, "termination_reason": "user_stop"}
    return {
        "info": {"environment_info": {"policy": SYSTEM}},
        "tasks": [{"id": 7, "evaluation_criteria": "ANSWER KEY"}],
        "simulations": [simulation | {"reward_info": {"reward": 0.9999999}}],
    }


def inspect_sample(**fields):
    messages = _written(
        lambda text: [{"role": "system", "content": text}],
        lambda text: [user("attachment://task" if text == TASK else text)],
        lambda text, made: [
            said(text) | {"tool_calls": [{"id": i, "function": name, "arguments": given} for i, name, given, _ in made]}
        ],
        lambda made: [answer(i, result) for i, _, _, result in made],
    )
    return {"id": 1, "epoch": 1, "target": "ANSWER KEY", "messages": messages, "attachments": {"task": TASK}, **fields}


def codex():
    def line(kind, payload):
        return {"timestamp": "2026-03-01T10:00:00Z", "type": kind, "payload": payload}

    return [
        line("session_meta", {"id": "s1", "instructions": SYSTEM}),
        *(line("event_msg", {"type": "user_message", "message": text}) for text in (TASK, FOLLOW_UP)),
        *(line("response_item", item) for item in responses()["input"]),
        line("response_item", {"type": "ghost_snapshot"}),
        line("compacted", {"replacement_history": responses()["input"]}),
    ]


def openhands():
    def turn(text, made):
        if not made:
            return [{"source": "agent", "action": "message", "args": {"content": text}}]
        response = {"id": made[0][0], "choices": [{"message": said(text, *(call[:3] for call in made))}]}
        return [
            {"id": i, "source": "agent", "action": "mcp", "args": {"thought": text, "hidden": False}}
            | {"tool_call_metadata": {"function_name": name, "tool_call_id": i, "model_response": response}}
            for i, name, _, _ in made
        ]

    return _written(
        lambda text: [{"source": "agent", "action": "system", "args": {"content": text}}],
        lambda text: [
            {"source": "user", "action": "message", "args": {"content": text}},
            {"source": "user", "action": "recall", "args": {"query": text}},
        ],
        turn,
        lambda made: [{"source": "agent", "observation": "mcp", "cause": i, "content": r} for i, _, _, r in made],
    )


def openhands_sdk():
    def parts(text):
        return [{"type": "text", "text": text}]

    def message(source, role, text):
        return [{"kind": "MessageEvent", "source": source, "llm_message": {"role": role, "content": parts(text)}}]

    def turn(text, made):
        return [
            {"kind": "ActionEvent", "source": "agent", "thought": parts(text), "llm_response_id": made[0][0]}
            | {"tool_name": name, "tool_call_id": i, "tool_call": {"arguments": json.dumps(given)}}
            for i, name, given, _ in made
        ] or message("agent", "assistant", text)

    return _written(
        lambda text: [{"kind": "SystemPromptEvent", "source": "agent", "system_prompt": parts(text)[0]}],
        lambda text: message("user", "user", text),
        turn,
        lambda made: [
            {
                "kind": "ObservationEvent",
                "source": "environment",
                "tool_call_id": i,
                "observation": {"content": parts(r)},
            }
            for i, _, _, r in made
        ],
    )


def api_log():
    messages = openai()
    turns = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    return [
        {"request": {"model": "m", "messages": messages[:n]}, "response": {"choices": [{"message": messages[n]}]}}
        for n in turns
    ]


def activity(model, tool):
    """The conversation as spans in order: model(history, reply) and tool(id, name, arguments, result)."""
    messages, results = openai(), iter(result for _, made, _ in TURNS for *_, result in made)
    for n, message in enumerate(messages):
        if message["role"] == "assistant":
            yield model(messages[:n], message)
            for call in message.get("tool_calls", []):
                if tool:
                    yield tool(call["id"], call["function"]["name"], call["function"]["arguments"], next(results))


def genai(encode=json.dumps, tool_spans=True):
    def parts(message):
        if message["role"] == "tool":
            listed = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
        else:
            listed = [{"type": "text", "content": text} for text in [message["content"]] if text]
            listed += [{"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls", [])]
        return {"role": message["role"], "parts": listed}

    def model(history, reply):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.system_instructions": encode([{"type": "text", "content": SYSTEM}]),
            "gen_ai.input.messages": encode([parts(message) for message in history[1:]]),
            "gen_ai.output.messages": encode([parts(reply)]),
        }

    def tool(call_id, name, given, result):
        fields = {"name": name, "call.arguments": encode(json.loads(given)), "call.result": result}
        return {"gen_ai.operation.name": "execute_tool"} | {f"gen_ai.tool.{k}": v for k, v in fields.items()}

    return list(activity(model, tool if tool_spans else None))


def indexed(inputs, outputs, call_keys, extra):
    """Attributes with a number in each key."""

    def flat(prefix, message):
        fields = {key: message[key] for key in ("role", "content", "tool_call_id") if message.get(key)}
        for k, call in enumerate(message.get("tool_calls", [])):
            values = (call["id"], *call["function"].values())
            fields |= {f"tool_calls.{k}.{key}": value for key, value in zip(call_keys, values, strict=True)}
        return {f"{prefix}.{key}": value for key, value in fields.items()}

    def model(history, reply):
        given = {k: v for n, message in enumerate(history) for k, v in flat(inputs.format(n), message).items()}
        return extra | dict(sorted(given.items())) | flat(outputs.format(0), reply)

    return model


def openinference():
    keys = ("tool_call.id", "tool_call.function.name", "tool_call.function.arguments")
    kind = "openinference.span.kind"
    model = indexed("llm.input_messages.{}.message", "llm.output_messages.{}.message", keys, {kind: "LLM"})
    return list(activity(model, lambda _, n, a, r: {kind: "TOOL", "tool.name": n, "input.value": a, "output.value": r}))


def openllmetry():
    keys = ("id", "name", "arguments")
    return list(activity(indexed("gen_ai.prompt.{}", "gen_ai.completion.{}", keys, {"llm.request.type": "chat"}), None))


# Far enough from 1970 that neighbouring nanoseconds are one float.
START = 1_780_000_000_000_000_000


def flat_spans(attributes, trace="t1", start=START, gap=1):
    return [
        {"trace_id": trace, "span_id": f"s{n}", "name": "span", "start_time": start + n * gap, "attributes": fields}
        for n, fields in enumerate(attributes)
    ]


def otlp_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": otlp_value(inner)} for key, inner in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [otlp_value(inner) for inner in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def otlp(attributes, outer="resourceSpans", inner="scopeSpans"):
    spans = [
        {"traceId": "t1", "spanId": f"s{n}", "name": "span", "startTimeUnixNano": str(START + n)}
        | {"attributes": otlp_value(fields)["kvlistValue"]["values"]}
        for n, fields in enumerate(attributes)
    ]
    return {outer: [{inner: [{"spans": spans[::-1]}]}]}


def jaeger(attributes):
    spans = [
        {"traceID": "t1", "spanID": f"s{n}", "operationName": "span", "startTime": START // 1000 + n, "duration": 1}
        | {"tags": [{"key": key, "type": "string", "value": value} for key, value in fields.items()]}
        for n, fields in enumerate(attributes)
    ]
    return {"data": [{"traceID": "t1", "spans": spans[::-1]}]}


def phoenix(attributes):
    return [
        {"context": {"trace_id": 2**100, "span_id": n + 1}, "name": "span", "start_time": f"2026-03-01T10:00:{n:02}Z"}
        | {"span_kind": fields.pop("openinference.span.kind"), "attributes": fields}
        for n, fields in enumerate(attributes)
    ][::-1]


def langfuse(encode=json.dumps):
    spans = activity(
        lambda history, reply: {"type": "GENERATION", "input": encode(history), "output": encode(reply)},
        lambda _, name, given, result: {
            "type": "TOOL",
            "name": name,
            "input": encode(json.loads(given)),
            "output": result,
        },
    )
    observations = [
        span | {"id": f"o{n}", "traceId": "t1", "startTime": f"2026-03-01T10:00:{n:02}.000Z"}
        for n, span in enumerate(spans)
    ]
    return {"trace": {"id": "t1", "scores": [{"name": "helpful", "value": 0.8}]}, "observations": observations[::-1]}


def langsmith():
    spans = activity(
        lambda history, reply: ("llm", "model", {"messages": [history]}, {"generations": [[{"message": reply}]]}),
        lambda i, name, given, result: (
            "tool",
            name,
            {"input": repr(json.loads(given))},
            {"output": answer(i, result)},
        ),
    )
    records = []
    for n, (kind, name, given, returned) in enumerate(spans):
        shared = {"id": f"r{n}", "trace_id": "t1", "dotted_order": f"{n:03}", "name": name}
        records.append(
            shared | {"operation": "post", "run_type": kind, "inputs": given, "start_time": f"2026-03-01T10:00:{n:02}"}
        )
        records.insert(0, shared | {"operation": "patch", "outputs": returned, "inputs": None})
    return records


def converted():
    steps = [
        Step(n, None, text, "", [Call(*call) for call in made], reply) for n, (text, made, reply) in enumerate(TURNS)
    ]
    return json.loads(msgspec.json.encode(Run(id="r1", task=TASK, context=SYSTEM, steps=steps)))


# Each name gives the format that must be detected, and the conversation as that format's JSON.
EVERY_FORMAT = {
    "plain": ("openai", {"messages": openai()}),
    "bare messages": ("openai", openai()),
    "request log": ("openai", api_log()),
    "responses": ("openai-responses", responses()),
    "anthropic": ("anthropic", anthropic()),
    **{f"langchain {form}": ("langchain", langchain(form)) for form in ("plain", "constructor", "data")},
    "atif": ("atif", atif()),
    "hermes": ("sharegpt", sharegpt("tool")),
    "qwen": ("sharegpt", sharegpt("human")),
    "tau-bench": ("tau-bench", [{"task_id": 7, "reward": 1.0, "traj": openai(), "info": {"task": "ANSWER KEY"}}]),
    "tau2": ("tau2", tau2()),
    "toolbench": ("toolbench", {"win": True, "answer_generation": {"train_messages": [openai()[:3], openai()]}}),
    "inspect": ("inspect", {"eval": {"task": "desk"}, "plan": {}, "samples": [inspect_sample()]}),
    "codex": ("codex", codex()),
    "early codex": ("codex", [{"id": "s1", "timestamp": "x", "instructions": SYSTEM}, *responses()["input"]]),
    "openhands events": ("openhands", openhands()),
    "openhands output": ("openhands", {"instance_id": "i1", "history": openhands(), "instance": "ANSWER KEY"}),
    "openhands sdk": ("openhands", openhands_sdk()),
    "genai flat": ("otel", flat_spans(genai())[::-1]),
    "genai without tool spans": ("otel", {"spans": flat_spans(genai(tool_spans=False))}),
    "genai otlp": ("otel", otlp(genai())),
    "genai structured otlp": ("otel", otlp(genai(lambda value: value), "resource_spans", "scope_spans")),
    "openllmetry tempo": ("otel", {"trace": otlp(openllmetry(), "batches", "instrumentationLibrarySpans")}),
    "openinference jaeger": ("otel", jaeger(openinference())),
    "openinference phoenix": ("otel", phoenix(openinference())),
    "langfuse": ("langfuse", langfuse()),
    "langfuse observations": ("langfuse", langfuse()["observations"]),
    "langsmith": ("langsmith", langsmith()),
    "converted": ("oat", converted()),
}
