"""Reads objects again that were over their namespace's budget, and now fit."""

import asyncio

from recur import api, log
from recur.controller.view import View
from recur.kube.client import ApiError, Kube, path


async def readmit(kube: Kube, view: View) -> None:
    """The view has not kept their specs, and the watch has no news of them."""
    while True:
        await asyncio.sleep(1)
        for (namespace, plural, name), share in list(view.fit_again.items()):
            try:  # a listing, because the operator has no right to get a Calendar
                params = {"fieldSelector": f"metadata.name={name}"}
                found = await kube.request("GET", path(api.API_VERSION, plural, namespace), params=params)
            except ApiError as error:
                log.warn_throttled("Cannot read a job or calendar again", "readmit", error=str(error))
                continue
            body = next(iter(found["items"]), None)
            for job in view.readmit((namespace, plural, name), share, body):
                view.recheck(job.uid)
                await asyncio.sleep(0)
