"""Scripts for several conversations at once. Each is told apart by the task in its request."""

import re
import time
from contextlib import nullcontext

from .model import Say


def own_task(request):
    reviewed = re.search(r"Review the work on this task.*\n\[(\w+)\]", request)
    return f"review {reviewed[1]}" if reviewed else re.search(r"Your task: \[(\w+)\]", request)[1]


def play_by_task(model, script, task_of=own_task, seconds=0):
    """`script(task, request)` is a generator. Returns the requests, by task."""
    playing, requests = {}, {}

    def next_step(request):
        time.sleep(seconds)
        try:
            task = task_of(request)
            requests.setdefault(task, []).append(request)
            if task in playing:
                return playing[task].send(request)
            playing[task] = script(task, request)
            return next(playing[task])
        except StopIteration:
            return Say()
        except Exception as error:
            model.errors.append(error)
            return Say()

    model._next_step, model._one_at_a_time = next_step, nullcontext()
    return requests
