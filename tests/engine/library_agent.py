"""A scripted agent that lends books, whose runs the tests alter one thing at a time."""

import random

from oat import Call, Run, Step

TOOLS = [
    {
        "name": "reserve_copy",
        "input_schema": {"properties": {"days": {"type": "integer"}, "pickup": {"type": "string", "default": "desk"}}},
    }
]
_OPENINGS = "Please reserve", "I would like to reserve", "Could you reserve"
_CLOSINGS = "It is reserved, and I have sent you the slip.", "All done. The slip is on its way.", "Reserved for you."
_SUBJECTS = ["algebra", "botany", "chess", "design", "ecology", "finance", "geology"]


def lending(task, attempt=0):
    """A good run: look up the reader and the shelf together, reserve a copy, send the slip, and say so."""
    of_task, rng = random.Random(task), random.Random(f"{task} {attempt}")
    reader, copy, day = (
        f"R{of_task.randrange(1000, 9999)}",
        f"C{of_task.randrange(100, 999)}",
        of_task.randrange(10, 28),
    )
    subject, days, hold = of_task.choice(_SUBJECTS), of_task.choice([7, 14]), f"H{rng.randrange(10000, 99999)}"
    reservation = {"reader": reader, "copy": copy, "start": f"2031-05-{day}T09:30:00Z", "days": days}
    looks = [
        Call("get_reader", {"reader": reader}, f'{{"reader": "{reader}", "standing": "good", "loans": 2}}'),
        Call("search_shelf", {"subject": subject}, f'[{{"copy": "{copy}", "subject": "{subject}", "free": true}}]'),
    ]
    steps = [
        Step(0, text=rng.choice(["", "Let me look."]), calls=looks),
        Step(1, calls=[Call("reserve_copy", reservation, f'{{"hold": "{hold}", "state": "placed"}}')]),
        Step(2, calls=[Call("send_slip", {"reader": reader, "hold": hold}, '{"queued": true}')]),
        Step(3, text=rng.choice(_CLOSINGS)),
    ]
    request = f"{rng.choice(_OPENINGS)} a book on {subject} for {reader}, for {days} days from May {day} at 9:30."
    return Run(id=f"{task}-{attempt}", task_id=f"task {task}", task=request, tools=TOOLS, success=True, steps=steps)


def successes():
    return [lending(task, attempt) for task in range(14) for attempt in range(3)]
