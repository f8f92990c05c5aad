import asyncio

import pytest

from kubedag.archive.podlogs import without_frames
from kubedag.render.reports import FRAME_PREFIX


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_only_frames_are_hidden_however_the_stream_is_cut(size):
    log = b"one\n\ntwo\n\n" + FRAME_PREFIX + b"1 QUJD\n" + FRAME_PREFIX + b"2 REVG\n\nunended"

    async def chunks():
        for at in range(0, len(log), size):
            yield log[at : at + size]

    async def shown():
        return b"".join([each async for each in without_frames(chunks())])

    assert asyncio.run(shown()) == b"one\n\ntwo\n\nunended"


def test_a_line_without_end_is_passed_on_as_it_comes():
    sent = []

    async def chunks():
        for chunk in [b"x" * 50_000] * 10 + [FRAME_PREFIX + b"is text here\n", FRAME_PREFIX + b"1 QUJD\n"]:
            sent.append(chunk)
            yield chunk

    async def shown():
        return [(len(sent), each) async for each in without_frames(chunks()) if each]

    parts = asyncio.run(shown())
    assert parts[0][0] == 2
    assert b"".join(each for _, each in parts) == b"".join(sent[:-1])
