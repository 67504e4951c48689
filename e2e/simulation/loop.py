"""An event loop whose time is virtual, and on which whole processes can be frozen and killed."""

import asyncio
import contextvars
import heapq
import itertools
from collections import deque

_PROCESS = contextvars.ContextVar("process", default=None)
_STEP = 20e-6  # seconds that each callback takes, so that time also passes while the loop is busy


class _Handle:
    __slots__ = ("arguments", "callback", "context")

    def __init__(self, callback, arguments, context):
        self.callback, self.arguments = callback, arguments
        self.context = contextvars.copy_context() if context is None else context

    def cancel(self):
        self.callback = self.arguments = None


class Process:
    """The tasks that descend from those started with `spawn`."""

    def __init__(self, loop):
        self._loop, self._context = loop, contextvars.copy_context()
        self._context.run(_PROCESS.set, self)
        self.tasks = {}
        self.held = None  # while it is frozen, what it would have run
        self.alive = True

    def spawn(self, coroutine):
        return self._loop.create_task(coroutine, context=self._context.copy())

    def freeze(self):
        self.held = []

    def thaw(self):
        held, self.held = self.held or (), None
        self._loop.ready.extend(held)

    def kill(self):
        """Its tasks only unwind: the stand-ins take no call from a process that is not `alive`."""
        self.alive = False
        self.thaw()
        for task in list(self.tasks):
            task.cancel()


class VirtualLoop(asyncio.AbstractEventLoop):
    """Runs callbacks in a fixed order, and jumps to the next timer when none is ready."""

    def __init__(self):
        self._now, self._timers, self._serial = 0.0, [], itertools.count()
        self.ready = deque()
        self.errors = []

    def time(self):
        return self._now

    def get_debug(self):
        return False

    def is_closed(self):
        return False

    def call_exception_handler(self, context):
        self.errors.append(context)

    def call_soon(self, callback, *arguments, context=None):
        self.ready.append(handle := _Handle(callback, arguments, context))
        return handle

    def call_later(self, delay, callback, *arguments, context=None):
        handle = _Handle(callback, arguments, context)
        heapq.heappush(self._timers, (self._now + delay, next(self._serial), handle))
        return handle

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        task = asyncio.Task(coroutine, loop=self, **options)
        if process := options.get("context", contextvars.copy_context()).get(_PROCESS):
            process.tasks[task] = None
            task.add_done_callback(process.tasks.pop)
        return task

    def run_until_complete(self, coroutine):
        asyncio._set_running_loop(self)
        try:
            task = self.create_task(coroutine)
            while not task.done():
                self._turn()
            return task.result()
        finally:
            asyncio._set_running_loop(None)

    def _turn(self):
        timers, ready = self._timers, self.ready
        if not ready:
            self._now = max(self._now, timers[0][0])
        while timers and timers[0][0] <= self._now:
            ready.append(heapq.heappop(timers)[2])
        for _ in range(len(ready)):
            handle = ready.popleft()
            if handle.callback is None:
                continue
            process = handle.context.get(_PROCESS)
            if process and process.held is not None:
                process.held.append(handle)
            else:
                self._now += _STEP
                handle.context.run(handle.callback, *handle.arguments)
