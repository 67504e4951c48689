"""Jobs' statuses in compressed form. As objects, they would be most of a replica's memory."""

import zlib

import msgspec

from recur.api.status import Status

_WINDOW = -11  # 2 KiB, and no header
_MEMORY = 3  # zlib clears a table for each status, and at its default size that takes most of the time
# What most statuses have in common, so that a short one compresses too. Only the size depends on it.
_USUAL = (
    b'{"conditions":[{"lastTransitionTime":"2027-01-01T00:00:00Z","message":"The spec is valid and in force",'
    b'"observedGeneration":1,"reason":"Scheduled","status":"True","type":"Ready"},'
    b'"message":"The last run succeeded","observedGeneration":1,"reason":"Succeeded","status":"True",'
    b'"type":"Healthy"}],"consecutiveFailures":0,"failuresSinceSuccess":0,"lastResult":"Succeeded",'
    b'"lastScheduleTime":"","lastSuccessfulScheduleTime":"","lastSuccessfulTime":"",'
    b'"recentRuns":[{"attempt":1,"completionTime":"","durationMs":,"final":true,"httpStatus":200,"id":"",'
    b'"outcome":"Succeeded","reason":"Succeeded","runId":"","scheduledTime":"","startTime":"",'
    b'"trigger":"Schedule"}],"failuresSinceSuccess":0,"message":"No run has ended yet",'
    b'"nextRunTime":"2027-01-01T00:00:00Z","observedGeneration":1,"phase":"Active","runCount":0,'
    b'"schedule":"0 0 * * *","scheduledRunCount":0,"seriesRunCount":0,"servedBy":"recur-system/recur",'
    b'"timeZone":"UTC","timingHash":"'
)
_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder(Status).decode


def pack(status: object) -> bytes:
    """Equal statuses give equal bytes."""
    packer = zlib.compressobj(1, zlib.DEFLATED, _WINDOW, _MEMORY, zdict=_USUAL)
    return packer.compress(_encode(status)) + packer.flush()


def unpack(packed: bytes) -> Status:
    try:
        return _decode(zlib.decompressobj(_WINDOW, _USUAL).decompress(packed))
    except msgspec.ValidationError:  # someone else has written it; the next write puts it right
        return Status()
