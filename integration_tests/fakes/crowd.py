"""Makes requests overlap at a fake, however slow the machine is."""

from concurrent.futures import ThreadPoolExecutor, as_completed


def statuses_at_once(fake, call, count):
    """In the order of the answers. Admitted requests hold their slots until the first answer has come."""
    fake.latency, statuses = 60, []
    with ThreadPoolExecutor(count) as pool:
        for answer in as_completed([pool.submit(call) for _ in range(count)]):
            fake.hurry.set()
            statuses.append(answer.result().status_code)
    return statuses
