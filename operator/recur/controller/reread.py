"""Reads objects again whose specs were dropped for want of room. The watch has no news of them."""

import asyncio
from collections.abc import Callable
from functools import partial

from recur import api, log
from recur.controller.intake import Intake
from recur.controller.view import Address, Body, View
from recur.kube.client import ApiError, Kube, path


async def reread(kube: Kube, view: View, intake: Intake) -> None:
    """They were over their namespace's budget and now fit, or too many of its events were waiting."""

    async def read(address: Address, take_in: Callable[[Body | None], None]) -> None:
        namespace, plural, name = address
        try:  # a listing, because the operator has no right to get a Calendar
            params = {"fieldSelector": f"metadata.name={name}"}
            found = await kube.request("GET", path(api.API_VERSION, plural, namespace), params=params)
        except ApiError as error:
            log.warn_throttled("Cannot read an object again", "reread", error=str(error))
        else:
            await intake.at_pace(partial(take_in, next(iter(found["items"]), None)))

    while True:
        await asyncio.sleep(1)
        # Calendars go first, or a job would be held once more, for the lack of its calendar.
        for address, share in sorted(view.fit_again.items(), key=lambda item: item[0][1] == api.PLURAL):
            await read(address, partial(view.readmit, address, share))
        for subject, address in list(intake.dropped.items()):
            await read(address, partial(intake.take_in_dropped, subject, address))
