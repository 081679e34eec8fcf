from check_layers import violations


def test_the_check_catches_each_kind_of_wrong_include(tmp_path):
    includes = {
        "base/a.h": '"sql/ast.h"',
        "kafka/b.cc": '"iceberg/schema.h"',
        "flow/c.cc": "<librdkafka/rdkafka.h>",
        "flow/fine.cc": '"kafka/broker.h"',
    }
    for name, header in includes.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#include {header}\n")
    assert [line.removeprefix(f"{tmp_path}/").split(":")[0] for line in violations(tmp_path)] == [
        "base/a.h",
        "flow/c.cc",
        "kafka/b.cc",
    ]
