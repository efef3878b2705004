"""A LangGraph agent that interrupts itself when the monitor doubts a call.

    pip install langgraph
    oat demo
    python examples/langgraph_agent.py oat-demo/model.oat oat-demo/runs.jsonl

Recordings stand in for the LLM and its tools, so this needs no key.
"""

import sys
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from recordings import Recording, two_recordings

import oat


def build(model: oat.Model, world: Recording) -> Any:
    """A graph for one conversation, since a monitor follows one run."""
    monitor = model.monitor(alpha=0.1, task_id=world.task_id, tools=world.tools)
    seen = 0

    def review(state: MessagesState) -> Command[Any]:
        nonlocal seen
        *earlier, turn = state["messages"]
        # LangGraph runs this node again on resuming. By then nothing is new, and `check` records nothing.
        monitor.add(*earlier[seen:])
        seen = len(earlier)
        verdict = monitor.check(turn)
        is_approved = not verdict.alarm or interrupt({"step": verdict.index, "reasons": verdict.reasons})
        return Command(goto="tools" if is_approved else END)

    def agent(state: MessagesState) -> Command[Any]:
        turn = world.llm(state["messages"])
        if turn is None:
            return Command(goto=END)
        return Command(update={"messages": [turn]}, goto="review" if turn.get("tool_calls") else "user")

    def tools(state: MessagesState) -> dict[str, Any]:
        turn = state["messages"][-1]
        assert isinstance(turn, AIMessage)
        return {"messages": [world.tool(dict(call)) for call in turn.tool_calls]}

    def user(state: MessagesState) -> dict[str, Any]:
        return {"messages": world.user(state["messages"])}

    graph = StateGraph(MessagesState)
    for node in (agent, review, tools, user):
        graph.add_node(node)
    graph.add_edge(START, "user").add_edge("user", "agent").add_edge("tools", "agent")
    return graph.compile(checkpointer=InMemorySaver())


if __name__ == "__main__":
    model = oat.load(sys.argv[1])
    for name, recording in two_recordings(sys.argv[2]).items():
        config: RunnableConfig = {"configurable": {"thread_id": name}, "recursion_limit": 100}
        app = build(model, recording)
        state = app.invoke({"messages": []}, config)
        while paused := state.get("__interrupt__"):
            print(f"The {name} run paused: {paused[0].value}. Approving.")
            state = app.invoke(Command(resume=True), config)
        print(f"The {name} run finished after {len(state['messages'])} messages.")
