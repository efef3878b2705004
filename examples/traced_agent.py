"""An agent that is traced with the OpenTelemetry SDK, and exports to a viewer and to `oat serve`.

    oat demo
    oat serve oat-demo/model.oat -o results.jsonl --alpha 0.05 --annotate phoenix
    python examples/traced_agent.py oat-demo/runs.jsonl http://127.0.0.1:4318 http://127.0.0.1:6006

Recordings stand in for the LLM and its tools, so this needs no key. The spans follow OpenInference. An agent
framework's instrumentation writes such spans by itself, and then only `tracer_provider` is yours to write.
"""

import json
import sys
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Tracer
from recordings import Message, Recording, two_recordings

KIND = "openinference.span.kind"


def tracer_provider(*urls: str) -> TracerProvider:
    # The SDK keeps 128 attributes of a span by default, and a long conversation has more.
    limits = SpanLimits(max_span_attributes=10_000)
    provider = TracerProvider(resource=Resource({"service.name": "shop-agent"}), span_limits=limits)
    for url in urls:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    return provider


def run_agent(tracer: Tracer, world: Recording) -> str:
    """Give the id of the run's trace."""
    messages = world.user([])
    attributes = {KIND: "AGENT", "task_id": world.task_id, "input.value": messages[-1]["content"]}
    with tracer.start_as_current_span("shop agent", attributes=attributes) as root:
        while turn := world.llm(messages):
            with tracer.start_as_current_span("llm", attributes={KIND: "LLM"}) as span:
                span.set_attributes(
                    flattened("llm.input_messages", messages) | flattened("llm.output_messages", [turn])
                )
                span.set_attributes(
                    {f"llm.tools.{n}.tool.json_schema": json.dumps(t) for n, t in enumerate(world.tools)}
                )
            messages.append(turn)
            calls = turn.get("tool_calls") or []
            messages += [call_tool(tracer, world, call) for call in calls] if calls else world.user(messages)
    return f"{root.get_span_context().trace_id:032x}"


def call_tool(tracer: Tracer, world: Recording, call: dict[str, Any]) -> Message:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    attributes = {KIND: "TOOL", "tool.name": name, "tool.id": call["id"], "input.value": arguments}
    with tracer.start_as_current_span(name, attributes=attributes) as span:
        result = world.tool(call)
        span.set_attribute("output.value", result["content"])
    return result


def flattened(prefix: str, messages: list[Message]) -> dict[str, str]:
    attributes = {}
    for number, message in enumerate(messages):
        fields = {key: message[key] for key in ("role", "content", "tool_call_id") if message.get(key)}
        for place, call in enumerate(message.get("tool_calls") or []):
            fields[f"tool_calls.{place}.tool_call.id"] = call["id"]
            fields |= {f"tool_calls.{place}.tool_call.function.{key}": text for key, text in call["function"].items()}
        attributes |= {f"{prefix}.{number}.message.{key}": value for key, value in fields.items()}
    return attributes


if __name__ == "__main__":
    provider = tracer_provider(*sys.argv[2:])
    for name, recording in two_recordings(sys.argv[1]).items():
        print(f"The {name} run is the trace {run_agent(provider.get_tracer('shop'), recording)}.")
    provider.shutdown()
