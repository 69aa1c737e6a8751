"""vcrpy records aiohttp's calls as their caller made them, and not as they were sent."""

from support.vcr_suite import cassettes, echo, run_with

PRELUDE = """
    import asyncio, io, aiohttp

    def post(**given):
        async def call():
            async with aiohttp.ClientSession() as session:
                reply = await session.post(os.environ["UPSTREAM"] + "/a", **given)
                return await reply.json()
        return asyncio.run(call())

    def without_run(request):
        request.body["run"] = "any"
        return request
"""


def test_what_vcrpy_has_recorded_replays_and_is_not_stale(suite):
    suite.net.plain.script = echo
    tests = """
    GIVEN = [{"json": value} for value in ({}, [], [1, {"a": 2}])]
    GIVEN += [{"data": value} for value in ({}, {"n": 1, "words": ["a b", "c"]}, [("a", 1)] * 2)]

    @pytest.mark.vcr(match_on=["body"])
    @pytest.mark.parametrize("given", GIVEN)
    def test_body(given):
        post(**given)

    @pytest.mark.vcr
    def test_upload():
        post(data={"file": io.BytesIO(b"content")})

    @pytest.mark.vcr(match_on=["raw_body"], before_record_request=without_run)
    def test_hook():
        post(json={"run": os.environ["RUN"]})

    @pytest.mark.vcr(match_on=["headers"])
    def test_headers():
        for word in sorted("ab", reverse=os.environ["RUN"] == "replay"):
            assert word in post(json={"n": word}, headers={"accept": word})["body"][-3]

    @pytest.mark.vcr(before_record_response=lambda response: response | {"headers": {}})
    def test_no_content_type():
        post()
    """
    suite.write(PRELUDE + tests)
    run_with("vcrpy", suite, "--record-mode=once", run="record")
    assert "0 stale of 10" in run_with("alone", suite)


def test_a_new_call_is_stored_like_those_before_it(suite):
    suite.net.plain.script = echo
    tests = """
    @pytest.mark.vcr(match_on=["body"], before_record_request=without_run)
    def test_a():
        for n in range(1 if os.environ["RUN"] == "first" else 2):
            post(json={"n": n, "password": "hunter2-Zq8x"} if n else {"n": n})
    """
    suite.write(PRELUDE + tests)
    run_with("vcrpy", suite, "--record-mode=once", run="first")
    run_with("alone", suite, "--record-mode=new_episodes", run="second")
    assert "password: REDACTED" in cassettes(suite)["test_it/test_a.yaml"]
    assert "0 stale" in run_with("alone", suite)
