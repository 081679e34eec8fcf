"""Tables, jobs, connections, virtual clusters, signing in, and the demo, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from harness.kafka import PASSWORD, USER
from harness.server import HTTP, LAKEPIPE, Refused
from harness.wait import until

ADMIN = "admin-0123456789abcdef"
READER = "reader-0123456789abcdef"


def test_a_table_and_the_recipe_for_another_engine(page, server, visit, press):
    name = "50% of a/b?"
    server.execute(f"CREATE TABLE `{name}` (n INT COMMENT '<i>how many</i>')")
    server.execute(f"INSERT INTO `{name}` VALUES (1), (2)")
    main = visit("/tables")
    press(name)
    expect(main.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(["n", "int", "<i>how many</i>"])
    press("Files", "link")
    expect(main).to_contain_text("1 data file")
    press("Snapshots", "link")
    main.get_by_title("Query the table as it was").click()
    press("Run")
    expect(main.get_by_role("gridcell")).to_have_text(["1", "2"])

    server.execute(f"CREATE TABLE plain AS SELECT * FROM `{name}`")
    visit("/tables/plain/attach")
    variables = {}
    exec(page.get_by_role("region", name="PyIceberg").locator("pre").inner_text(), variables)
    assert variables["rows"].num_rows == 2


def test_jobs_by_tag(page, server, visit):
    server.execute("SELECT 'untagged'")
    server.execute("SET query_tag = 'it\\'s nightly'")
    server.refusal("SELECT nonsense")
    main = visit("/jobs")
    expect(main).to_contain_text("SELECT 'untagged'")
    expect(main.get_by_role("table")).not_to_contain_text("job_history")
    page.get_by_label("Tag").select_option("it's nightly")
    expect(main.get_by_role("row")).to_have_count(2)
    main.get_by_role("table").get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("unknown column nonsense")


def test_connections_and_virtual_clusters(page, server, kafka, visit, press):
    main = visit("/connections")
    press("New connection")
    page.get_by_label("Security").select_option("SASL_PLAINTEXT")
    for label, value in {
        "Name": "bus",
        "Brokers": kafka.addresses["SASL"],
        "User": USER,
        "Password": PASSWORD,
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    press("Create")
    expect(main.get_by_role("row").nth(1)).to_contain_text("******")
    assert PASSWORD not in page.content()
    press("Test bus")
    expect(page.get_by_role("dialog")).to_contain_text("The brokers answer")
    press("Close")
    press("Drop bus")
    press("Drop")
    expect(main).to_contain_text("No connections yet")

    press("Virtual clusters", "link")
    press("New virtual cluster")
    page.get_by_label("Name").fill("night shift")
    page.get_by_label("Threads").fill("3")
    page.keyboard.press("Enter")
    row = main.get_by_role("row").filter(has_text="night shift")
    expect(row.get_by_role("cell").nth(2)).to_have_text("3")
    row.get_by_role("button", name="Suspend").click()
    expect(row).to_contain_text("suspended")
    assert server.value("SELECT state FROM (SHOW VCLUSTERS LIKE 'night%')") == "SUSPENDED"


def test_signing_in_and_a_readers_view(page, server, kafka, restart_with, tmp_path, visit, press, load):
    load(kafka.create_topic())
    (tmp_path / "tokens").write_text(f"loader admin {ADMIN}\ndashboard reader {READER}\n")
    restart_with("--token-file", tmp_path / "tokens")
    with pytest.raises(OSError, match="401"):
        HTTP.open(f"{server.url}/metrics")

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    main = visit()
    sign_in("wrong")
    expect(main.get_by_role("alert")).to_contain_text("the token is not known")
    sign_in(READER)
    main.get_by_role("table").get_by_role("link").click()
    expect(main.locator("header").first.get_by_role("button")).to_have_text(["Verify"])
    press("Sign out")
    sign_in(ADMIN)
    expect(main.locator("header").first.get_by_role("button")).to_have_text(["Pause", "Verify", "Drop"])
    assert ADMIN not in page.evaluate("JSON.stringify(localStorage)") + page.url

    server.token = READER
    brokers = {"options": {"bootstrap_servers": kafka.address}}
    for path, body in [
        ("/topics", brokers),
        ("/topics/t/sample", brokers),
        ("/flows/preview", {"script": "", "records": []}),
    ]:
        with pytest.raises(Refused, match="403"):
            server.api("POST", path, **body)


def test_an_outage_of_the_server_is_shown(server, visit):
    main = visit()
    expect(main).to_contain_text("No flows yet")
    server.stop()
    expect(main.get_by_role("alert")).to_contain_text("The server does not answer")
    server.start()


def test_the_demo_keeps_running_and_every_page_fits_a_narrow_dark_window(page, tmp_path, press):
    output = tmp_path / "demo.txt"
    with output.open("w") as file:
        demo = subprocess.Popen([LAKEPIPE, "demo", "--http", "127.0.0.1:0"], stdout=file, stderr=file)
    try:
        url = until(lambda: re.findall(r"The Workbench is at (\S+)\n", output.read_text()), "the address")[0]
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(url)
        press("Use the dark theme")
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(13, 18, 23)")
        for link, text in [
            ("Flows", "could not be loaded"),
            ("load_orders", "Mend and replay"),
            ("Activity", "Lag by partition"),
            ("Commits", "Rejected"),
            ("SQL", "paid_orders"),
            ("Tables", "Pick a table"),
            ("Jobs", "COPY INTO"),
            ("Connections", "127.0.0.1"),
            ("Virtual clusters", "DEFAULT"),
        ]:
            page.get_by_role("link", name=link, exact=True).first.click()
            expect(page.get_by_role("main")).to_contain_text(text, use_inner_text=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, link
        demo.terminate()
        assert demo.wait(60) == 0, output.read_text()
    finally:
        demo.kill()
        demo.wait()
