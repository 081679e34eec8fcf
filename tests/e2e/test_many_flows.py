"""Flows give up their workers when they are idle, and take turns when memory is short."""

from pathlib import Path
from statistics import median

from harness.wait import until, until_equal


def consumers(server):
    """Each has one timer, and nothing else in the server has any."""
    targets = []
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        try:
            targets.append(str(descriptor.readlink()))
        except OSError:
            continue
    return targets.count("anon_inode:[timerfd]")


def test_idle_pipes_let_their_consumers_go_and_miss_nothing(server, kafka, load):
    topics = [kafka.create_topic(2) for _ in range(3)]
    for number, topic in enumerate(topics):
        load(topic, name=f"p{number}", table=f"t{number}", interval=3600 if number == 1 else 0.1)
    until(lambda: consumers(server) >= 3, "the workers to connect")
    until_equal(lambda: consumers(server), 0)
    assert server.column("SELECT status FROM (SHOW PIPES)") == ["RUNNING"] * 3

    kafka.send(topics[0], ["a", "b"], 1)
    server.wait_for_count("t0", 2)
    kafka.send(topics[1], ["c"])
    server.execute("ALTER PIPE p1 REFRESH")
    assert server.column("SELECT body FROM t1") == ["c"]
    kafka.delete_topic(topics[2])
    until(lambda: "does not exist" in str(server.describe("p2")), "the missing topic to show")


def test_more_pipes_than_the_memory_has_room_for_take_turns(server, kafka, load, restart_with):
    restart_with("--memory-limit", "128MB")
    server.execute("CREATE VCLUSTER held VCLUSTER_SIZE = 2")
    server.execute("ALTER VCLUSTER default SET VCLUSTER_SIZE = 2")
    topic = kafka.create_topic(2)
    # These take all eight worker slots, and then cannot use them.
    for number in range(4):
        load(
            topic, "VIRTUAL_CLUSTER = 'held'", name=f"h{number}", table="waiting", group=f"{topic}_h{number}"
        )
    server.execute("ALTER VCLUSTER held SUSPEND")
    for number in range(10):
        load(topic, name=f"p{number}", interval=0.5, group=f"{topic}_p{number}")

    seen = []
    for round in range(1, 4):
        for partition in (0, 1):
            kafka.send(topic, ["x"] * 100, partition)
        until_equal(
            lambda: seen.append(consumers(server)) or server.value("SELECT count(*) FROM t"), round * 2000
        )
    assert median(seen) <= 8 and 0 < max(seen) < 20
    assert server.column("SELECT DISTINCT count(*) FROM t GROUP BY part, off") == [10]
    assert server.value("SELECT count(*) FROM waiting") == 0
    server.execute("ALTER VCLUSTER held RESUME")
    server.wait_for_count("waiting", 4 * 600)


def test_one_flow_gets_no_more_workers_than_there_are_slots(server, kafka, load, restart_with):
    restart_with("--memory-limit", "128MB")
    server.execute("ALTER VCLUSTER default SET VCLUSTER_SIZE = 32")
    topic = kafka.create_topic(32)
    kafka.send(topic, ["x"])
    load(topic)
    server.wait_for_count("t", 1)
    assert 0 < median(consumers(server) for _ in range(200)) <= 8


def test_a_flow_is_charged_for_the_batch_in_hand(server, kafka, load):
    def held():
        [flow] = server.api("GET", "/flows")["data"]
        return flow["run"]["memory_bytes"]

    topic = kafka.create_topic()
    load(topic, interval=3600)
    kafka.send(topic, ["x" * 1000] * 100)
    until(lambda: held() >= 100_000, "the records to be counted")
    server.execute("ALTER PIPE p REFRESH")
    assert held() == 0
