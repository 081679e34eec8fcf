from check_layers import MOST_FILES, violations


def faulty_files(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return {line.removeprefix(f"{root}/").split(":")[0] for line in violations(root)}


def test_the_check_catches_each_kind_of_wrong_include(tmp_path):
    wrong = {
        "base/upward.cc": '"sql/ast.h"',
        "kafka/sideways.cc": '"iceberg/write/append.h"',
        "kafka/stranger_below.cc": '"iceberg/spec/schema.h"',
        "iceberg/spec/upward.cc": '"iceberg/io/file_io.h"',
        "statements/tables/sideways.cc": '"statements/kafka/streams.h"',
        "flow/position/parent.cc": '"flow/flow.h"',
        "flow/position/shared_header.cc": '"flow/spec.h"',
        "flow/library.cc": "<librdkafka/rdkafka.h>",
        "flow/new_room/any.cc": '"base/text.h"',
    }
    fine = {"flow/fine.cc": '"kafka/broker.h"', "flow/batch/fine.cc": '"flow/spec.h"'}
    texts = {name: f"#include {header}\n" for name, header in (wrong | fine).items()}
    assert faulty_files(tmp_path, texts) == set(wrong)


def test_it_wants_a_contract_in_each_header_and_folders_of_a_size_to_read(tmp_path):
    texts = {"base/bare.h": "namespace a {}\n", "base/fine.h": "// Does this.\nnamespace a {}\n"}
    texts |= {f"sql/{number}.cc": "" for number in range(MOST_FILES + 1)}
    assert faulty_files(tmp_path, texts) == {"base/bare.h", "sql"}
