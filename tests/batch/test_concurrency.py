import asyncio

from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core.concurrency import ConcurrencyLimit, JobGroup, claim


@given(st.integers(1, 3), st.lists(st.tuples(st.booleans(), st.integers(0, 3)), max_size=8))
def test_jobs_that_need_two_at_once_all_finish_and_only_one_passes_the_bound(limit, jobs):
    bound, group, held = ConcurrencyLimit(), JobGroup(), []
    bound.limit = limit

    async def use(job, pauses, inner):
        async with bound.one():
            held.append(job)
            assert len(held) <= limit + any(nested for nested, _ in jobs)
            for _ in range(pauses):
                await asyncio.sleep(0)
            if inner:
                await asyncio.create_task(use(job, pauses, False))
            held.remove(job)

    async def work(job, nested, pauses):
        with group.job():
            await use(job, pauses, nested)

    async def main():
        async with asyncio.timeout(5):
            await asyncio.gather(*(work(n, *job) for n, job in enumerate(jobs)))

    asyncio.run(main())


def test_a_cancelled_job_hands_its_claim_on():
    group = JobGroup()

    async def work(seconds):
        with group.job():
            waited = await claim("tool")
            await asyncio.sleep(seconds)
            return waited, await claim("tool")

    async def main():
        first, second = asyncio.create_task(work(5)), asyncio.create_task(work(0))
        await asyncio.sleep(0.01)
        assert not second.done()
        first.cancel()
        return await asyncio.wait_for(second, 2)

    assert asyncio.run(main()) == (True, False)
    assert not group.claims
