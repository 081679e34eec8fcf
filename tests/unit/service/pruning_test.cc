// Pruning never changes an answer: random conditions on random tables, with it and without.
#include <random>

#include "base/text.h"
#include "in_process.h"

namespace lakepipe {
namespace {

constexpr int kSeeds = 4;  // --gtest_random_seed chooses others.

struct Domain {
  std::string column;
  Strings values;  // Ascending, so that a file of neighbours has narrow bounds.
  Strings others;  // Constants of other types, or that no row has.
  Strings transforms;
};

Strings Items(std::string_view text) { return SplitList(text, ';'); }

const std::vector<Domain>& Domains() {
  static const std::vector<Domain> kDomains = {
      {"i", Items("-2147483647-1; -11; -10; -1; 0; 9; 10; 34; 2147483647"),
       Items("9.5; -10.0; 1e1; '34'; 3000000000; 5Y"), Items("i; bucket(3, i); truncate(10, i)")},
      {"l", Items("-9223372036854775807-1; -5; 0; 9007199254740992; 9007199254740993; 9223372036854775807"),
       Items("9007199254740992D; 0.5; -5"), Items("l; bucket(5, l); truncate(7, l)")},
      {"f", Items("float('-inf'); -1.5F; -0.0F; 0.0F; 0.1F; 16777216F; float('inf'); float('NaN')"),
       Items("0.1D; 0.1; 16777217; 0"), Items("f")},
      {"d", Items("-1e300; -0.0D; 0.0D; 0.1D; double('inf'); double('NaN')"), Items("0; 0.1F; 0.1"),
       Items("d")},
      {"m", Items("-9999.99; -0.51; -0.50; 0.00; 0.49; 14.20; 9999.99"), Items("14.2; 0.495; 14; -0.5D"),
       Items("m; bucket(4, m); truncate(50, m)")},
      {"s",
       Items(
           "''; 'a'; 'a%'; 'abcdefghijklmnop'; 'abcdefghijklmnopq'; 'abcdefghijklmnopz'; 'abd'; 'é'; 'éé日'; "
           "repeat('\U0010FFFF', 20)"),
       Items("'ab'; 'abcdefghijklmnoq'; 'z'"), Items("s; bucket(3, s); truncate(2, s)")},
      {"b", Items("X''; X'00'; X'7F'; X'80FF'; unhex(repeat('FF', 20))"), Items("X'FF'; X'80'"),
       Items("bucket(3, b); truncate(1, b)")},
      {"day",
       Items("DATE '1968-12-31'; DATE '1969-12-31'; DATE '1970-01-01'; DATE '2026-02-28'; DATE '2026-03-01'"),
       Items("'2026-03-01'; TIMESTAMP '2026-02-28 12:00:00'; TIMESTAMP_NTZ '1970-01-01 00:00:00'"),
       Items("day; years(day); months(day); days(day); bucket(2, day)")},
      {"ts",
       Items("timestamp_micros(-3600000001); timestamp_micros(-1); timestamp_micros(0); "
             "TIMESTAMP '2026-02-28 23:59:59.999999Z'; TIMESTAMP '2026-03-01 00:00:00Z'; "
             "TIMESTAMP '2026-03-01 11:30:00Z'"),
       Items("DATE '2026-03-01'; '2026-03-01 00:30'; TIMESTAMP_NTZ '2026-03-01 13:00:00'"),
       Items("ts; years(ts); months(ts); days(ts); hours(ts); bucket(2, ts)")},
      {"wall",
       Items("TIMESTAMP_NTZ '1969-12-31 23:00:00'; TIMESTAMP_NTZ '2026-03-01 00:00:00'; "
             "TIMESTAMP_NTZ '2026-03-01 23:00:00'"),
       Items("DATE '2026-03-01'; TIMESTAMP '2026-03-01 10:00:00Z'"), Items("days(wall); hours(wall)")},
      {"j", Items(R"('"a"'; '"b"'; '"c"')"), Items("'a'; 'b'"), Items("j")},
      {"c", Items("'a'; 'a!'; 'abc'"), Items("'a '; 'abcd'"), Items("c; truncate(1, c)")},
      {"ok", Items("false; true"), Items("true"), Items("ok")},
      {"nest.n", Items("-1; 0; 7; 8"), Items("7.0"),
       Items("nest.n; bucket(2, nest.n); truncate(4, nest.n)")}};
  return kDomains;
}

class Pruning : public testing::TestWithParam<int> {
 protected:
  size_t Below(size_t count) { return random_() % count; }

  template <typename T>
  const T& Pick(const std::vector<T>& all) {
    return all[Below(all.size())];
  }

  void InsertFiles() {
    std::vector<size_t> starts;
    for (const Domain& domain : Domains()) starts.push_back(Below(domain.values.size() + 2));
    Strings rows;
    for (size_t count = 1 + Below(4); rows.size() < count;) {
      Strings cells = {std::to_string(++last_id_)};
      for (size_t i = 0; i < starts.size(); ++i) {
        const Strings& values = Domains()[i].values;
        const size_t place = starts[i] + Below(2);
        cells.push_back(place < values.size() ? values[place] : "NULL");
      }
      cells.back() = Below(6) == 0 ? "NULL" : fmt::format("struct({})", cells.back());
      rows.push_back(fmt::format("SELECT {}", Join(cells)));
    }
    server_.Rows("INSERT INTO t " + Join(rows, " UNION ALL "));
  }

  // Some are refused, such as a second partitioning by time.
  void Evolve() {
    static const Strings kChanges = Items(
        "ALTER COLUMN i TYPE BIGINT; ALTER COLUMN f TYPE DOUBLE; ALTER COLUMN m TYPE DECIMAL(20,2);"
        "ALTER COLUMN nest.n TYPE BIGINT; SET TBLPROPERTIES ('format-version' = '3');"
        "SET TBLPROPERTIES ('write.metadata.metrics.default' = 'truncate(2)');"
        "SET TBLPROPERTIES ('write.metadata.metrics.default' = 'counts');"
        "SET TBLPROPERTIES ('write.metadata.metrics.default' = 'none')");
    const auto alter = [&](const std::string& change) {
      const std::string_view code = CodeOf([&] { server_.Rows("ALTER TABLE t " + change); });
      EXPECT_NE(code, "internal") << change;
      return code == "no error";
    };
    alter(Pick(kChanges));
    if (fields_.size() == 3 && alter("DROP PARTITION FIELD " + fields_[0])) fields_.erase(fields_.begin());
    if (const std::string& field = Pick(Pick(Domains()).transforms); alter("ADD PARTITION FIELD " + field))
      fields_.push_back(field);
    // The old files' bounds and partitions are then about another field of the same name.
    was_partitioned_by_ok_ |= std::ranges::contains(fields_, "ok");
    if (Below(8) == 0 && !was_partitioned_by_ok_ && alter("DROP COLUMN ok"))
      alter("ADD COLUMN ok BOOLEAN DEFAULT true AFTER c");
  }

  std::string Condition(int depth) {
    if (depth > 0 && Below(5) == 0) return fmt::format("NOT ({})", Condition(depth - 1));
    if (depth > 0 && Below(3) == 0)
      return fmt::format("({} {} {})", Condition(depth - 1), Below(2) == 0 ? "AND" : "OR",
                         Condition(depth - 1));
    const Domain& domain = Pick(Domains());
    const auto constant = [&] {
      return Below(30) == 0 ? "NULL" : Pick(Below(3) == 0 ? domain.others : domain.values);
    };
    const std::string& column = domain.column;
    const std::string comparison = Pick(Items("=; <>; <; <=; >; >=; <=>"));
    if (column == "s" && Below(3) == 0)
      return "s LIKE " + Pick(Items("'a%'; 'ab_%'; 'é%'; '%'; 'a\\\\%'; 'abd'"));
    if ((column == "ts" || column == "wall") && Below(3) == 0)
      return fmt::format("date({}) {} '{}'", column, comparison,
                         Pick(Items("2026-03-01; 2026-02-28; 1969-12-31")));
    switch (Below(8)) {
      case 0: return fmt::format("{} IS {}NULL", column, Below(2) == 0 ? "NOT " : "");
      case 1: return fmt::format("{} IN ({}, {})", column, constant(), constant());
      case 2: return fmt::format("{} BETWEEN {} AND {}", column, constant(), constant());
      case 3: return fmt::format("{} {} {}", constant(), comparison, column);
      default: return fmt::format("{} {} {}", column, comparison, constant());
    }
  }

  // Nothing is pruned by a condition within a function.
  Json IdsWhere(const std::string& condition, bool prunes) {
    return server_.Rows(fmt::format("SELECT id FROM t WHERE {} ORDER BY id",
                                    prunes ? condition : "coalesce(" + condition + ", false)"));
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam() + kSeeds * GTEST_FLAG_GET(random_seed))};
  InProcess server_;
  int last_id_ = 0;
  Strings fields_;
  bool was_partitioned_by_ok_ = false;  // The name then cannot be given to another column.
};

TEST_P(Pruning, KeepsEveryAnswer) {
  server_.Rows(
      "CREATE TABLE t (id INT, i INT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(6,2), s STRING, b BINARY, day "
      "DATE, "
      "ts TIMESTAMP, wall TIMESTAMP_NTZ, j JSON, c CHAR(3), ok BOOLEAN, nest STRUCT<n: INT>) "
      "TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false')");
  for (int step = 0; step < 8; ++step) {
    InsertFiles();
    Evolve();
  }
  server_.Rows(fmt::format("SET TIME ZONE '{}'", Pick(Items("UTC; Pacific/Auckland; America/Los_Angeles"))));
  int64_t files_skipped = 0;
  for (int round = 0; round < 40; ++round) {
    const std::string condition = Condition(2);
    SCOPED_TRACE(condition);
    const Json expected = IdsWhere(condition, false);
    ASSERT_EQ(IdsWhere(condition, true), expected);
    files_skipped += server_.Rows("EXPLAIN SELECT id FROM t WHERE " + condition)[0][3].get<int64_t>();
    if (expected.size() > 4) continue;
    // It drops unread the files in which every row must match.
    ASSERT_EQ(server_.Rows("DELETE FROM t WHERE " + condition)[0][0], expected.size());
    ASSERT_TRUE(IdsWhere(condition, false).empty());
    if (!expected.empty()) InsertFiles();
  }
  EXPECT_GT(files_skipped, 40);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Pruning, testing::Range(0, kSeeds));

TEST(PruningWithinAFile, KeepsEveryAnswerAndPosition) {
  InProcess server;
  server.Rows(
      "CREATE TABLE t TBLPROPERTIES ('write.parquet.row-group-size-bytes' = '8000000') AS SELECT col AS id, "
      "if(col BETWEEN 100000 AND 150000, NULL, lpad(string(col), 6, '0')) AS s, array(col) AS list, "
      "if(col = 250000, double('NaN'), col) AS d, string(col % 7) AS kind FROM explode(sequence(0, 399999))");
  for (const std::string& condition :
       Items("id = 0; id = 399999; id IN (3, 120000, 390000); s IS NULL AND id % 9999 = 0; d > 399990;"
             "s LIKE '29999%'; id BETWEEN 19990 AND 20010 OR s > '399995'")) {
    for (const char* columns : {"id, s, d, kind, _pos", "list, _pos"}) {
      const Json pruned = server.Rows(fmt::format("SELECT {} FROM t WHERE {}", columns, condition));
      EXPECT_FALSE(pruned.empty()) << condition;
      EXPECT_EQ(pruned,
                server.Rows(fmt::format("SELECT {} FROM t WHERE coalesce({}, false)", columns, condition)));
    }
    server.Rows("DELETE FROM t WHERE " + condition);
    EXPECT_EQ(server.Rows(fmt::format("SELECT count_if({}) FROM t", condition))[0][0], 0);
  }
}

}  // namespace
}  // namespace lakepipe
