"""A table's whole life in stand-ins for the hosted catalogs, and what is special to each."""

import json

import pyarrow
import pytest

from harness.catalog_services import SERVICES, Glue, Lakekeeper, Nessie, Polaris, S3Tables
from harness.lakehouse import in_sql
from harness.server import Refused
from harness.wait import until, until_equal


@pytest.fixture
def attach(server, rest):
    """Creates the catalog lake on a service, and returns the name for a table in a new schema."""

    def create(service, **changed):
        settings = {key: value for key, value in (service.settings() | changed).items() if value is not None}
        server.execute(f"CREATE OR REPLACE CATALOG lake WITH (uri = '{service.uri}', {in_sql(settings)})")
        return f"lake.{rest.new_namespace()}.t"

    return create


def stored(rest, table):
    """As the reference catalog has it."""
    return rest.catalog.load_table(table.removeprefix("lake."))


def column(rest, table, name):
    return sorted(stored(rest, table).scan().to_arrow()[name].to_pylist())


@pytest.mark.parametrize("kind", SERVICES, ids=lambda kind: kind.__name__)
def test_create_load_kill_evolve_compact_and_drop(server, kafka, rest, attach, load, kind):
    with kind(rest) as service:
        table = attach(service)
        topic = kafka.create_topic()
        kafka.send(topic, ["a", "b"])
        load(topic, table=table)
        server.execute("ALTER PIPE p REFRESH")

        # The commit lands, and the server dies before it hears so.
        service.after_commit = server.process.kill
        kafka.send(topic, ["c"])
        until(lambda: server.process.poll() is not None, "the kill")
        service.after_commit = lambda: True
        server.restart(crash=True)

        server.execute(f"ALTER TABLE {table} ADD COLUMN more INT")
        kafka.send(topic, ["d"])
        server.execute("ALTER PIPE p REFRESH")
        server.execute(f"INSERT INTO {table} VALUES (0, -1, 'e', 7)")
        server.execute(f"OPTIMIZE {table}")
        if stored(rest, table).properties.get("gc.enabled") != "false":
            vacuum = server.execute(f"VACUUM {table} RETAIN 0 HOURS")
            [[expired, removed, _]] = vacuum["rows"]
            assert expired > 0 and (removed > 0) == service.lets_clients_delete
            assert ("left to the catalog" in json.dumps(vacuum)) != service.lets_clients_delete
        kafka.send(topic, ["f"])
        server.execute("ALTER PIPE p REFRESH")

        assert column(rest, table, "body") == list("abcdef")
        assert len(stored(rest, table).scan().plan_files()) == 2
        assert server.value(f"SELECT sum(more) FROM {table}") == 7
        assert {row["status"] for row in server.verify()} == {"OK"}

        server.execute("DROP PIPE p")
        right, wrong = ("PURGE", "") if service.purges else ("", "PURGE")
        if service.purges is not None:
            hint = server.refusal(f"DROP TABLE {table} {wrong}").error["hint"]
            assert hint.startswith("Add PURGE" if service.purges else "Leave out PURGE")
        server.execute(f"DROP TABLE {table} {right}")
        assert not rest.catalog.table_exists(table.removeprefix("lake."))
        assert service.refused_by_store == []
        shown = [server.rows("SHOW JOBS"), server.rows("DESC CATALOG lake"), server.log.read_text()]
        assert "Zq7" not in json.dumps(shown) and "PRIVATE KEY" not in json.dumps(shown)


def test_glue_is_told_where_a_table_goes(server, rest, attach):
    with Glue(rest) as glue:
        table = attach(glue)
        server.execute(f"CREATE TABLE {table} (n INT)")
        assert stored(rest, table).location().startswith(f"s3://lake/glue/{table.split('.')[1]}/t-")

        glue.namespace_properties = lambda _: {"properties": {}}
        assert "storage_url" in server.refusal(f"CREATE TABLE {table}2 (n INT)").text
        table = attach(glue, storage_url="s3a://lake/chosen/", **{"table-default.owner_team": "sales"})
        server.execute(f"CREATE TABLE {table} (n INT)")
        assert stored(rest, table).location().startswith(f"s3://lake/chosen/{table.split('.')[1]}/t-")
        assert stored(rest, table).properties["owner_team"] == "sales"

        with pytest.raises(Refused, match="status 403, The request signature we calculated"):
            attach(glue, **{"rest.secret-access-key": "wrong"})


def test_s3_tables_takes_a_large_file_and_keeps_no_table_of_a_failed_statement(server, rest, attach):
    with S3Tables(rest) as service:
        table = attach(service)
        assert (
            "x"
            in server.refusal(f"CREATE TABLE {table} AS SELECT col::int AS n FROM explode(array('x'))").text
        )
        server.execute(
            f"CREATE TABLE {table} AS SELECT unhex(sha2(string(col), 512)) AS noise FROM explode(sequence(1, 200000))"
        )
        assert any("partNumber=2" in request.path for request in service.store.requests)
        assert len(set(column(rest, table, "noise"))) == 200000 and service.refused_by_store == []


@pytest.mark.parametrize("merges_manifests", [False, True])
def test_nessie_hides_a_commit_that_was_sent_twice(server, rest, attach, merges_manifests):
    with Nessie(rest) as nessie:
        table = attach(nessie)
        merging = f"'commit.manifest-merge.enabled' = '{merges_manifests}', 'commit.manifest.min-count-to-merge' = '2'"
        server.execute(f"CREATE TABLE {table} (n BIGINT) TBLPROPERTIES ({merging})")

        def commit_on_top_and_hang_up():
            nessie.after_commit = lambda: True
            stored(rest, table).append(pyarrow.table({"n": [2]}))

        nessie.after_commit = commit_on_top_and_hang_up
        if merges_manifests:
            # No trace of it is left, so its outcome is unknown.
            with pytest.raises(Refused, match="catalog_unavailable"):
                server.execute(f"INSERT INTO {table} VALUES (1)")
        else:
            server.execute(f"INSERT INTO {table} VALUES (1)")
        assert sum(b"add-snapshot" in request.body for request in nessie.catalog.requests) == 2
        assert column(rest, table, "n") == [1, 2]


def test_polaris_without_sts_names_the_way_out(server, rest, attach):
    with Polaris(rest) as polaris:
        table = attach(polaris, **{"header.X-Iceberg-Access-Delegation": None})
        assert (
            "'header.X-Iceberg-Access-Delegation' = ''"
            in server.refusal(f"CREATE TABLE {table} (n INT)").text
        )


def test_a_permission_that_lakekeeper_takes_away_is_waited_for(server, kafka, rest, attach, source):
    with Lakekeeper(rest) as lakekeeper:
        table = attach(lakekeeper)
        server.execute(f"CREATE TABLE {table} (n INT)")
        topic = source()
        server.execute(
            f"CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '100 ms') AS INSERT INTO {table} SELECT * FROM src"
        )
        server.wait_for_state("Running")
        lakekeeper.is_permitted = False
        kafka.send(topic, [{"n": 1}])
        assert "no longer lets this account see it" in server.wait_for_state("Recovering")["error"]
        server.restart()
        server.wait_for_state("Recovering")
        lakekeeper.is_permitted = True
        until_equal(lambda: column(rest, table, "n"), [1])

        # After a real drop, the flow can still be removed.
        rest.catalog.drop_table(table.removeprefix("lake."))
        server.execute("STOP PIPELINE p")
        server.wait_for_state("Stopped")
        server.execute("DROP STREAMING PIPELINE p")
        server.execute(f"CREATE TABLE {table} (n INT)")
        assert server.rows(f"SELECT * FROM {table}") == []
