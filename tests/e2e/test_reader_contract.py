"""What any reader of a topic must do, on three real brokers.

A fixture writes a topic or disturbs the cluster once for all readers, and a test judges one of them. Records
are compared with what was sent, and their epochs with the brokers' files.
"""

import os
import random
import time
import uuid

import pytest

from harness.certificates import KEY_PASSWORD
from harness.kafka import PASSWORD, USER
from harness.kafka_cluster import BROKERS, running_cluster
from harness.kafka_segments import CODECS
from harness.reading import Range, Reading
from harness.token_endpoint import TokenEndpoint
from harness.topic_writer import TopicWriter, numbered
from harness.wait import until

READERS = [(reader, mode) for reader in ("lakepipe", "librdkafka") for mode in ("waiting", "woken")]
QUICK = {"fetch.wait.max.ms": 50}
# Every batch needs a fetch of its own.
TINY_FETCHES = {"max.partition.fetch.bytes": 1}
# Only its timeouts tell a reader that a broker is frozen.
IMPATIENT = {"socket.timeout.ms": 2000, "socket.connection.setup.timeout.ms": 2000}
SEED = int(os.environ.get("LAKEPIPE_TEST_SEED", random.randrange(1 << 32)))
shared = pytest.fixture(scope="module")
# For refusals of which librdkafka tells no cause.
only_our_reader = pytest.mark.parametrize("reader", READERS[:2], ids="-".join)


@shared
def brokers(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("brokers")) as cluster:
        yield cluster


@pytest.fixture(params=READERS, ids="-".join)
def reader(request):
    return request.param


def start(reader, topic, ranges, settings=None, *, listener="PLAIN", address=None, **options):
    address = address or topic.cluster.addresses[listener]
    return Reading(*reader, address, topic.name, ranges, QUICK | (settings or {}), **options)


def read(reader, topic, ranges=None, settings=None, **options):
    return start(reader, topic, ranges or topic.whole(), settings, **options).finish()


def check(reader, topic, ranges=None, settings=None, **options):
    reading = read(reader, topic, ranges, settings, **options)
    reading.assert_gave(topic.records())
    return reading


def divergence(reader, topic, ranges):
    reading = read((reader[0], "divergence"), topic, ranges)
    assert reading.error is None, reading.message
    return reading.divergence


def follow(topic, settings=None, ranges=None, **options):
    """Starts every reader, with no end."""
    ranges = ranges or [Range(partition) for partition in topic.partitions]
    return {reader: start(reader, topic, ranges, settings, **options) for reader in READERS}


def catch_up(topic, *groups):
    ends, since = topic.ends(), time.monotonic()
    for group in groups:
        for reading in group.values():
            reading.reach({one.partition: ends[one.partition] for one in reading.ranges}, since)


def stop(*groups):
    for group in groups:
        for reading in group.values():
            reading.stop()


# Formats.

ODD_RECORDS = [
    *({"key": key, "value": value} for key in (None, b"", b"k") for value in (None, b"", b"\0\xff")),
    *({"value": value, "headers": [("a", None), ("b", b""), ("", b"\0")]} for value in (None, b"", b"v")),
    {"value": b"v", "headers": [("twice", b"1"), ("twice", b"2"), ("größe", b"x" * 300)]},
    {"value": b"v", "headers": [(f"h{number}", b"x") for number in range(200)]},
    {"key": b"k" * 20_000, "timestamp": 1},
]


@pytest.fixture(scope="module", params=CODECS)
def compressed(request, brokers):
    """The same records as librdkafka's producer packs them, and as Java does when the broker packs them."""
    codec = request.param
    native, java = (
        TopicWriter(brokers, [2]),
        TopicWriter(brokers, [3], config={"compression.type": "uncompressed" if codec == "none" else codec}),
    )
    for topic, producer in ((native, native.producer(codec)), (java, java.producer())):
        # The last has many of any codec's blocks.
        for records in (ODD_RECORDS, numbered(1, 500), numbered(300, 1000)):
            topic.write(records, producer=producer)
        assert {batch.codec for batch in topic.batches()} == {codec}
    openings = [topic.batches()[-1].opening for topic in (native, java)]
    if codec == "snappy":
        assert [opening == b"\x82SNAPPY\0" for opening in openings] == [False, True]
    if codec == "zstd":
        assert openings[1][4] >> 5 == 0, "the frame tells its size"
    return native, java


def test_every_codec_with_null_and_empty_fields(reader, compressed):
    for topic in compressed:
        check(reader, topic)


@shared
def stamped(brokers):
    topic = TopicWriter(brokers, [1], config={"message.timestamp.type": "LogAppendTime"})
    for codec in ("none", "gzip"):
        topic.write(
            [one | {"timestamp": 1000 + n} for n, one in enumerate(numbered(5))], 0, topic.producer(codec)
        )
    return topic


def test_log_append_time_replaces_the_producers(reader, stamped):
    records = check(reader, stamped).records
    assert all(record.log_append_time and record.timestamp > 2000 for record in records)


@shared
def plain(brokers):
    """Each broker has a partition of three batches of 20 records."""
    topic = TopicWriter(brokers, [1], [2], [3])
    for codec in ("none", "zstd", "none"):
        producer = topic.producer(codec)
        for partition in topic.partitions:
            topic.write(numbered(20), partition, producer)
    return topic


@pytest.mark.parametrize("poll_size", [1, 7, 500])
def test_ranges_begin_and_end_inside_batches(reader, plain, poll_size):
    assert all(batch.count > 1 for batch in plain.batches())
    check(reader, plain, [Range(0, 7, 53), Range(1, 25, 31), Range(2, 59, 60)], poll_size=poll_size)


def test_a_fetch_that_cuts_a_batch_off_loses_nothing(reader, plain):
    first, second, _ = plain.batches()
    # Inside the second batch's length, its header, and its records.
    for extra in (12 + 10, 12 + 40, second.size):
        check(reader, plain, settings={"max.partition.fetch.bytes": first.size + extra})


@shared
def bulky(brokers):
    topic = TopicWriter(brokers, [2], [2])
    for partition in topic.partitions:
        for count, size in ((3, 10), (1, 3_000_000), (3, 10), (30, 100_000), (3, 10)):
            topic.write([{"value": random.randbytes(size)} for _ in range(count)], partition)
    return topic


def test_a_batch_larger_than_the_fetch_size(reader, bulky):
    check(reader, bulky, settings={"max.partition.fetch.bytes": 1024, "fetch.max.bytes": 1 << 20})


def test_records_that_come_after_the_end_was_reached(reader, brokers):
    topic = TopicWriter(brokers, [1], [2])
    reading = start(reader, topic, [Range(0), Range(1)])
    for turn in range(10):
        topic.write(numbered(1 + turn % 3), turn % 2)
        reading.reach(topic.ends())
    reading.stop().assert_gave(topic.records())


# Transactions.


@shared
def interleaved(brokers):
    topic = TopicWriter(brokers, [2])
    producers = {"a": topic.producer(transactional_id="a"), "b": topic.producer("lz4", transactional_id="b")}
    # A letter writes, "+" commits and "-" aborts. "n" has no transaction.
    for step in "a a+ a b n a b a- a b+ b a+ n a b a a- b b- b b+ a a a-".split():  # noqa: SIM905
        if len(step) == 1:
            topic.write(numbered(2), producer=producers.get(step))
        else:
            topic.end_transaction(producers[step[0]], commit=step[1] == "+")
    return topic


@pytest.mark.parametrize("settings", [{}, TINY_FETCHES], ids=["one_fetch", "many_fetches"])
def test_only_committed_records_are_read(reader, interleaved, settings):
    assert len(check(reader, interleaved, settings=settings).records) == 14


def test_reading_may_begin_and_end_inside_any_transaction(reader, interleaved):
    end = interleaved.ends()[0]
    ranges = [Range(0, begin, end) for begin in range(1, end, 3)] + [Range(0, 0, 4), Range(0, 10, 11)]
    for reading in [start(reader, interleaved, [one]) for one in ranges]:
        reading.finish().assert_gave(interleaved.records())


def test_read_uncommitted_gives_aborted_records_but_no_markers(reader, interleaved):
    reading = read(reader, interleaved, settings={"isolation.level": "read_uncommitted"})
    reading.assert_gave(interleaved.records(with_aborted=True))


@pytest.fixture(scope="module", params=[True, False], ids=["committed", "aborted"])
def held_back(request, brokers):
    topic = TopicWriter(brokers, [3], [3])
    producer = topic.producer(transactional_id="t")
    topic.write(numbered(3))
    topic.write(numbered(3), producer=producer)
    topic.write(numbered(3))
    careful, eager = follow(topic), follow(topic, {"isolation.level": "read_uncommitted"})
    catch_up(topic, eager)
    # The other partition shows that they have fetched again and again meanwhile.
    for _ in range(3):
        end = topic.write(numbered(1), 1) + 1
        since = time.monotonic()
        for reading in careful.values():
            reading.reach({0: 3, 1: end}, since)
    positions = {reader: reading.progress.get(0) for reader, reading in careful.items()}
    topic.end_transaction(producer, commit=request.param)
    catch_up(topic, careful, eager)
    stop(careful, eager)
    return topic, careful, eager, positions


def test_an_open_transaction_holds_the_end_back(reader, held_back):
    topic, careful, eager, positions = held_back
    careful[reader].assert_gave(topic.records())
    eager[reader].assert_gave(topic.records(with_aborted=True))
    assert positions[reader] == 3


# Logs that have lost records.


@shared
def compacted(brokers):
    config = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    topic = TopicWriter(brokers, [1], config=config | {"cleanup.policy": "compact"})

    def write(keys, producer=None):
        topic.write(
            [one | {"key": key.encode()} for key, one in zip(keys, numbered(9), strict=False)], 0, producer
        )

    # The first batch loses its first, middle and last record. The second stays as its producer's last, empty.
    write("abcde", topic.producer("snappy"))
    write("ace", topic.producer())
    # A successor aborts it, so that the marker is the last of that producer, and stays too.
    fenced = topic.producer(transactional_id="t")
    write("xy", fenced)
    topic.producer(transactional_id="t")
    until(lambda: topic.batches()[-1].is_marker, "the marker")
    write("ace")
    write("ace")
    topic.forget(lambda record: record.offset < 14 and record.offset not in (1, 3))

    def is_clean():
        # Only closed segments are cleaned, and a marker is emptied by a later pass than its records.
        topic.write([{"key": uuid.uuid4().bytes, "value": b"", "timestamp": int(time.time() * 1000)}])
        batches = [batch for batch in topic.batches() if batch.begin < 14]
        return sum(batch.count for batch in batches) == 2

    until(is_clean, "the cleaner")
    assert {batch.is_marker for batch in topic.batches() if batch.count == 0} == {False, True}
    return topic


@pytest.mark.parametrize("settings", [{}, TINY_FETCHES], ids=["one_fetch", "many_fetches"])
def test_compaction_leaves_gaps_and_empty_batches(reader, compacted, settings):
    end = compacted.ends()[0]
    ranges = [Range(0, begin, end) for begin in (0, 2, 4, 6, 10, 12)] + [Range(0, 0, 5), Range(0, 5, 13)]
    for reading in [start(reader, compacted, [one], settings) for one in ranges]:
        reading.finish().assert_gave(compacted.records())


@shared
def trimmed(brokers):
    topic = TopicWriter(brokers, [2])
    topic.write(numbered(20))
    topic.write(numbered(20))
    brokers.delete_records(topic.name, 25)
    return topic


@pytest.mark.parametrize("begin", [0, 24, 41])
def test_an_offset_outside_the_log_is_data_loss(reader, trimmed, begin):
    reading = read(reader, trimmed, [Range(0, begin)])
    reading.assert_failed("data_loss")
    assert f"offset {begin}" in reading.message and trimmed.name in reading.message and not reading.records


def test_deleted_records_are_no_divergence_and_the_rest_is_read(reader, trimmed):
    epoch = trimmed.batches()[0].epoch
    assert divergence(reader, trimmed, [Range(0, 10, None, epoch)]) == {}
    check(reader, trimmed, [Range(0, 25, 40, epoch)])


# Leaders.


@shared
def moved(brokers):
    topic = TopicWriter(brokers, [1, 2, 3], [2, 3, 1])
    readings = follow(topic, poll_size=3)
    with topic.writing():
        for turn in range(5):
            before = topic.ends()
            until(lambda: all(end > before[p] for p, end in topic.ends().items()), "more records")  # noqa: B023
            # Some moves find the readers at the end, and some find them still looking for the last leader.
            if turn % 2 == 0:
                catch_up(topic, readings)
            for partition in topic.partitions:
                brokers.move_leader(topic.name, BROKERS[(turn + partition + 1) % 3], partition)
    catch_up(topic, readings)
    stop(readings)
    assert len({batch.epoch for batch in topic.batches()}) >= 4
    return topic, readings


def test_leaders_move_while_it_reads(reader, moved):
    topic, readings = moved
    readings[reader].assert_gave(topic.records())


def test_reading_goes_on_from_the_end_of_any_old_epoch(reader, moved):
    topic, _ = moved
    end = topic.ends()[0]
    for epoch, begin in {batch.epoch: batch.end for batch in topic.batches()}.items():
        check(reader, topic, [Range(0, begin, end, epoch)])


@pytest.fixture(scope="module", params=["kill", "freeze", pytest.param("stop", marks=pytest.mark.long)])
def bereft(request, brokers):
    """Broker 2 is lost as a leader, as the follower that is read, and as the first address of a new reader."""
    topic = TopicWriter(brokers, [2, 3, 1], [1, 2, 3])

    def write():
        producer = topic.producer()
        for partition in topic.partitions:
            topic.write(numbered(50), partition, producer)

    write()
    groups = {
        "leader": follow(topic, IMPATIENT),
        "follower": follow(topic, IMPATIENT | {"client.rack": "rack2"}),
    }
    catch_up(topic, *groups.values())
    try:
        write()
        getattr(brokers.nodes[2], request.param)()
        for partition in topic.partitions:
            brokers.wait_for_in_sync(topic.name, {1, 3}, partition)
        write()
        groups["address"] = follow(
            topic, IMPATIENT, address=f"{brokers.address_of(2)},{brokers.address_of(3)}"
        )
        catch_up(topic, *groups.values())
    finally:
        brokers.heal()
    brokers.move_leader(topic.name, 2)
    write()
    catch_up(topic, *groups.values())
    stop(*groups.values())
    return topic, groups


@pytest.mark.parametrize("role", ["leader", "follower", "address"])
def test_a_broker_is_lost_and_comes_back(reader, bereft, role):
    topic, groups = bereft
    groups[role][reader].assert_gave(topic.records())


# After the cut at offset 100, the new leader writes so many records.
REGROWTH = {0: 300, 1: 30, 2: 0}
WHOLE = 3


@shared
def cut(brokers):
    """An unclean election drops offsets 100 to 199, which some readers have read."""
    topic = TopicWriter(brokers, [2, 3], [2, 3], [2, 3], [1, 3])

    def write(counts):
        producer = topic.producer()
        for partition, count in counts.items():
            if count:
                topic.write(numbered(count), partition, producer)

    for partition in REGROWTH:
        brokers.wait_for_in_sync(topic.name, {2, 3}, partition)
    write(dict.fromkeys(topic.partitions, 100))
    try:
        brokers.nodes[3].freeze()
        for partition in REGROWTH:
            brokers.wait_for_in_sync(topic.name, {2}, partition)
        write(dict.fromkeys(topic.partitions, 100))
        places = [Range(p, 200, None, topic.batches(p)[-1].epoch) for p in topic.partitions]
        groups = {
            (place.partition, begin): follow(topic, ranges=[Range(place.partition, begin)])
            for place in places[:WHOLE]
            for begin in (0, 150)
        }
        catch_up(topic, *groups.values())
        old = topic.records()
        brokers.nodes[2].freeze()
        brokers.wait_for_leader(topic.name, -1)
        brokers.nodes[3].thaw()
        for partition in REGROWTH:
            brokers.move_leader(topic.name, 3, partition, unclean=True)
        topic.forget(lambda record: record.partition != WHOLE and record.offset >= 100)
        write(REGROWTH)
    finally:
        brokers.heal()
    for partition in REGROWTH:
        brokers.wait_for_in_sync(topic.name, {2, 3}, partition)
    since = time.monotonic()
    for group in groups.values():
        for reading in group.values():
            reading.finish(since)
    return topic, places, groups, old


@pytest.mark.parametrize("partition", REGROWTH)
def test_a_log_cut_below_the_start_is_data_loss(reader, cut, partition):
    topic, places, _, _ = cut
    reading = read(reader, topic, [places[partition]])
    reading.assert_failed("data_loss")
    assert "truncated at offset 100" in reading.message and not reading.records


@pytest.mark.parametrize("partition", REGROWTH)
@pytest.mark.parametrize(("begin", "code"), [(0, "kafka_unavailable"), (150, "data_loss")])
def test_a_log_cut_while_it_is_read_stops_the_reader(reader, cut, partition, begin, code):
    """Nothing is lost yet if the cut is above the start, since the flow may not have committed that far."""
    _, _, groups, old = cut
    reading = groups[partition, begin][reader]
    reading.assert_failed(code)
    assert "offset 100" in reading.message
    assert reading.records == [record for record in old if Range(partition, begin).holds(record)]


def test_divergence_is_where_the_logs_part(reader, cut):
    topic, places, _, _ = cut
    assert divergence(reader, topic, places) == dict.fromkeys(REGROWTH, 100)
    ends = topic.ends()
    partings = [Range(p, 100, ends[p], topic.batches(p)[0].epoch) for p in topic.partitions]
    assert divergence(reader, topic, [one._replace(end=None) for one in partings]) == {}
    check(reader, topic, partings)


@shared
def marked(brokers):
    """The last record is of one epoch, and its marker of the next. Only partition 1 has records after it."""
    topic = TopicWriter(brokers, [2, 3], [2, 3])
    producer = topic.producer(transactional_id="t")
    for partition in topic.partitions:
        topic.write(numbered(3), partition, producer)
        brokers.move_leader(topic.name, 3, partition)
    topic.end_transaction(producer, commit=True)
    topic.write(numbered(2), 1)
    assert all(topic.batches(p)[0].epoch < topic.batches(p)[1].epoch for p in topic.partitions)
    return topic


def test_a_marker_that_a_later_leader_wrote_is_no_truncation(reader, marked):
    places = [Range(p, 4, None, marked.batches(p)[0].epoch) for p in marked.partitions]
    assert divergence(reader, marked, places) == {}
    start(reader, marked, places).reach(marked.ends()).stop().assert_gave(marked.records())


@shared
def replicated(brokers):
    topic = TopicWriter(brokers, [1, 2, 3])
    for _ in range(10):
        topic.write(numbered(10, 10_000))
    return topic


@pytest.mark.parametrize(("rack", "server"), [("rack3", 3), ("elsewhere", 1)])
def test_the_replica_in_the_clients_rack_serves_it(reader, brokers, replicated, rack, server):
    brokers.wait_for_in_sync(replicated.name, BROKERS)
    brokers.move_leader(replicated.name, 1)
    before = {number: proxy.answered_bytes for number, proxy in brokers.proxies.items()}
    check(reader, replicated, settings={"client.rack": rack}, listener="COUNTED")
    served = {number: proxy.answered_bytes - before[number] for number, proxy in brokers.proxies.items()}
    assert [number for number, size in served.items() if size > 100_000] == [server], served


# Quotas.


@shared
def throttled(brokers):
    topic = TopicWriter(brokers, [2])
    clients = {reader: "-".join(("slow", *reader)) for reader in READERS}

    def set_quotas(bytes_per_second):
        with brokers.connect() as connection:
            for client in clients.values():
                connection.set_quota(client, bytes_per_second)

    def is_throttled(client):
        with brokers.connect(2, client=client) as connection:
            return connection.is_throttled(topic.name, 0)

    for _ in range(20):
        topic.write(numbered(10, 1000))
    # No batch fits into three seconds of this, so every answer is empty and tells the client to wait.
    set_quotas(2500)
    until(lambda: all(map(is_throttled, clients.values())), "the quotas to hold")
    answered = brokers.proxies[2].answered_bytes
    readings = {
        reader: start(reader, topic, topic.whole(), {"client.id": client}, listener="COUNTED")
        for reader, client in clients.items()
    }
    until(lambda: brokers.proxies[2].answered_bytes > answered, "the readers to connect")
    # The broker ignores a throttled connection for as long as it has told it to wait.
    with brokers.connect(2, client=clients[READERS[0]]) as connection:
        assert all(connection.is_throttled(topic.name, 0) for _ in range(2))
    positions = {reader: reading.progress.get(0, 0) for reader, reading in readings.items()}
    set_quotas(100_000)
    since = time.monotonic()
    return topic, {reader: reading.finish(since) for reader, reading in readings.items()}, positions


def test_a_throttled_answer_is_neither_the_end_nor_an_error(reader, throttled):
    topic, readings, positions = throttled
    readings[reader].assert_gave(topic.records())
    assert positions[reader] == 0


# Security.

MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]


@shared
def tokens():
    with TokenEndpoint() as endpoint:
        yield endpoint


def login(mechanism, tokens, password=PASSWORD, protocol="SASL_PLAINTEXT"):
    named = {"sasl.mechanism": mechanism, "sasl.username": USER, "sasl.password": password}
    return {"security.protocol": protocol} | (
        tokens.settings(password) if mechanism == "OAUTHBEARER" else named
    )


def tls(brokers, **files):
    files = {"ca": "ca.pem"} | files
    return {"security.protocol": "SSL"} | {
        f"ssl.{kind}.location": brokers.folder / name for kind, name in files.items()
    }


def assert_refused(reader, topic, cause, settings, **options):
    # librdkafka's consumer tries again for ever in silence. Only Describe, which every read starts with, tells.
    mode = "describe" if reader[0] == "librdkafka" else reader[1]
    reading = read((reader[0], mode), topic, settings=settings, **options)
    reading.assert_failed("kafka_unavailable")
    assert cause in reading.message.lower() and PASSWORD not in reading.message and not reading.records


@shared
def outlived(brokers):
    """Readers that have gone on through at least three sessions, and past the end of their first tokens."""
    topic = TopicWriter(brokers, [1], [2])

    def write_and_read():
        for partition in topic.partitions:
            topic.write(numbered(5), partition)
        catch_up(topic, *groups.values())

    def has_expired(connection):
        try:
            return not connection.brokers()
        except ConnectionError:
            return True

    with TokenEndpoint(lifetime=12) as tokens:
        groups = {name: follow(topic, login(name, tokens), listener="BRIEF") for name in MECHANISMS}
        write_and_read()
        expiry, sessions, written_at = tokens.last_expiry, 0, 0
        while sessions < 3 or written_at < expiry:
            with brokers.connect(1, "BRIEF") as witness:
                witness.log_in(USER, PASSWORD)
                until(lambda: has_expired(witness), "the broker to end a session")
            sessions, written_at = sessions + 1, time.time()
            write_and_read()
        stop(*groups.values())
    return topic, groups


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_reading_outlives_its_sessions(reader, outlived, mechanism):
    topic, groups = outlived
    groups[mechanism][reader].assert_gave(topic.records())


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_login_over_tls(reader, brokers, plain, tokens, mechanism):
    check(
        reader,
        plain,
        settings=tls(brokers) | login(mechanism, tokens, protocol="SASL_SSL"),
        listener="SASLTLS",
    )


@pytest.mark.parametrize("mechanism", [one for one in MECHANISMS if one != "OAUTHBEARER"])
def test_a_wrong_password_is_an_error_that_does_not_show_it(reader, plain, tokens, mechanism):
    assert_refused(reader, plain, "authentication", login(mechanism, tokens, PASSWORD + "x"), listener="SASL")


@only_our_reader
def test_a_wrong_client_secret_is_an_error_that_does_not_show_it(reader, plain, tokens):
    assert_refused(reader, plain, "token", login("OAUTHBEARER", tokens, PASSWORD + "x"), listener="SASL")


def test_tls_carries_large_batches(reader, brokers, bulky):
    check(reader, bulky, settings=tls(brokers), listener="TLS")


@pytest.mark.parametrize("form", ["files", "text", "pkcs12"])
def test_mutual_tls(reader, brokers, plain, form):
    files = {"ca": "ca.pem", "certificate": "client.pem", "key": "client.key"}
    texts = {f"ssl.{kind}.pem": (brokers.folder / name).read_text() for kind, name in files.items()}
    settings = {
        "files": tls(brokers, **files),
        "text": {"security.protocol": "SSL"} | texts,
        "pkcs12": tls(brokers, keystore="client.p12") | {"ssl.keystore.password": KEY_PASSWORD},
    }
    check(reader, plain, settings=settings[form], listener="MUTUAL")


@only_our_reader
def test_mutual_tls_needs_a_certificate(reader, brokers, plain):
    assert_refused(reader, plain, "certificate", tls(brokers), listener="MUTUAL")


def test_an_unknown_authority_is_refused_unless_that_check_is_off(reader, brokers, plain):
    settings = tls(brokers, ca="stranger.pem")
    assert_refused(reader, plain, "certificate", settings, listener="TLS")
    check(reader, plain, settings=settings | {"enable.ssl.certificate.verification": "false"}, listener="TLS")


def test_a_wrong_host_name_is_refused_unless_that_check_is_off(reader, brokers, plain):
    # The certificate names only the address.
    alias = brokers.address_of(1, "TLS").replace("127.0.0.1", "localhost")
    settings = tls(brokers) | {"broker.address.family": "v4"}
    assert_refused(reader, plain, "certificate", settings, address=alias)
    check(reader, plain, settings=settings | {"ssl.endpoint.identification.algorithm": ""}, address=alias)


# Chance.


def random_bytes(rng, most):
    size = int(most ** rng.random())
    return rng.choice([None, b"", rng.randbytes(size), rng.randbytes(size), rng.randbytes(1) * size])


def random_batch(rng):
    count, most = rng.choice([(1, 300_000), (5, 30_000), (50, 1000), (500, 30)])
    return [
        {
            "key": random_bytes(rng, 200),
            "value": random_bytes(rng, most),
            "headers": [
                (f"h{rng.randrange(3)}", random_bytes(rng, 200)) for _ in range(rng.choice([0, 0, 1, 4]))
            ],
            "timestamp": 1_700_000_000_000 + rng.randrange(1 << 28),
        }
        for _ in range(rng.randint(1, count))
    ]


def random_topic(rng, brokers):
    config = {
        "compression.type": rng.choice(["producer"] * 4 + list(CODECS[1:])),
        "message.timestamp.type": rng.choice(["CreateTime"] * 3 + ["LogAppendTime"]),
    }
    topic = TopicWriter(brokers, *([rng.choice(BROKERS)] for _ in range(rng.randint(1, 5))), config=config)
    producers = [topic.producer(rng.choice(CODECS), transactional_id=name) for name in ("a", "b", None, None)]
    unfinished = set()
    for _ in range(40):
        number = rng.randrange(len(producers))
        if number in unfinished and rng.random() < 0.4:
            topic.end_transaction(producers[number], commit=rng.random() < 0.5)
            unfinished.remove(number)
        else:
            topic.write(random_batch(rng), rng.choice(topic.partitions), producers[number])
            unfinished |= {number} & {0, 1}
    for number in sorted(unfinished):
        topic.end_transaction(producers[number], commit=rng.random() < 0.5)
    return topic


def random_range(rng, topic, partition, end):
    begin, end = sorted([rng.choice([0, rng.randint(0, end)]), rng.choice([end, rng.randint(0, end)])])
    epochs = [batch.epoch for batch in topic.batches(partition) if batch.begin < begin]
    return Range(partition, begin, end, rng.choice([-1, *epochs[-1:]]))


@pytest.mark.parametrize("number", range(3))
def test_the_readers_agree_on_random_topics(brokers, number):
    print(f"LAKEPIPE_TEST_SEED={SEED}")
    rng = random.Random(f"{SEED}/{number}")
    topic = random_topic(rng, brokers)
    for _ in range(6):
        ranges = [random_range(rng, topic, partition, end) for partition, end in topic.ends().items()]
        ranges = rng.sample(ranges, rng.randint(1, len(ranges)))
        with_aborted, poll_size = rng.random() < 0.2, rng.choice([1, 3, 100, 10_000])
        settings = {
            "isolation.level": "read_uncommitted" if with_aborted else "read_committed",
            "max.partition.fetch.bytes": int(2_000_000 ** rng.random()),
        }
        readings = {reader: start(reader, topic, ranges, settings, poll_size=poll_size) for reader in READERS}
        # Each must give exactly these, and so the same as the others.
        expected = topic.records(with_aborted=with_aborted)
        for reader, reading in readings.items():
            print(reader, ranges, settings, f"{poll_size=}")
            reading.finish().assert_gave(expected)
