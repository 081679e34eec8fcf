#include "sql/masking.h"

#include "base/text.h"
#include "sql/statement.h"
#include "support/support.h"

namespace lakepipe::sql {
namespace {

std::string Reading(std::string_view settings) {
  return fmt::format("SELECT * FROM read_kafka('b', 't', '', 'g', '', '', '', '', 'raw', 'raw', 0, {})",
                     settings);
}

TEST(Masking, HidesSecretsInTextThatDoesNotParse) {
  for (const char* text : {
           "map('sasl.password', 'hunter2')",
           "map(\"kafka.sasl.password\" /* x */ ,\n\"hunter2\", 'a', 'b')",
           "map('sasl.password', concat('hun', 'hunter2'))",
           "map('sasl.password', 'x' 'hunter2')",
           "map('sasl.pasword', 'hunter2')",
           "map('sasl.password=hunter2')",
           R"(map('sasl.jaas.config', 'PlainLoginModule required username="u" password="hunter2";'))",
           "SASL_PASSWORD = 'hunter2' COMMENT 'x'",
           "SASL_PASSWORD = hunter2",
           "SASL_PASSWORD hunter2",
           "SASL_PASSWORD = my-hunter2",
           "SASL_PASSWORD 'hunter2'",
           "SASL_PASSWORD = 'hunter2",
           "SASL_PASSWORD = ‘hunter2’",
           "OPTIONS (ssl.key.pem = 'hunter2')",
           "OPTIONS ('ssl.key.password' 'hunter2')",
           "CREATE CATALOG c WITH (header.x-api-key = 'hunter2', uri = 'u')",
           "CREATE CATALOG c WITH (token hunter2)",
           "CREATE CATALOG c WITH (credential = id:hunter2)",
           "SELECT 1; CREATE TABLE t WITH (s3.secret-access-key = a/hunter2)",
           "CREATE TABLE t WITH (token = `hunter2`)",
           "CREATE TABLE t WITH (adls.account-key = 'hunter2' x)",
           "CREATE TABLE t WITH ('adls.connection-string.a' = 'hunter2' x)",
           "CREATE TABLE t WITH (s3.sse.key = 'hunter2' x)",
           "SELECT 1 -- map('sasl.password', 'hunter2')\n, 2",
           "SELECT /* SASL_PASSWORD = 'hunter2' */ 2",
       }) {
    EXPECT_FALSE(MaskSecrets(text).contains("hunter2")) << MaskSecrets(text);
  }
  EXPECT_EQ(MaskSecrets("map('sasl.password', 'x', 'a', 'b')"), "map('sasl.password', '******', 'a', 'b')");
}

// A cluster seals what is masked.
TEST(Masking, KnowsTheSecretsOfObjectStores) {
  for (const std::string& key : SplitList(
           "adls.account-key, adls.account_key, adls.auth.shared-key.account.key, adls.client-secret, "
           "adls.sas-token.a.dfs.core.windows.net, adls.connection-string, catalog.adls.connection_string.a, "
           "gcs.oauth2.token, gcs.credentials-json, gcp.auth.credentials-json, s3.sse.key")) {
    EXPECT_TRUE(IsSecret(key, "hunter2")) << key;
    EXPECT_FALSE(MaskSecrets(fmt::format("CREATE CATALOG c WITH ({} = 'hunter2')", key)).contains("hunter2"));
  }
  EXPECT_TRUE(IsSecret("misspelt", "AccountName=a;AccountKey=hunter2"));
  EXPECT_TRUE(IsSecret("storage_url", "abfss://c@a.dfs.core.windows.net/p?sv=1&sig=hunter2"));
  EXPECT_FALSE(IsSecret("storage_url", "abfss://c@a.dfs.core.windows.net/p"));
  EXPECT_FALSE(IsSecret("adls.account-name", "a"));
}

TEST(Masking, LeavesQueriesAboutPasswordsAlone) {
  for (const char* text :
       {"SELECT password, 'x' FROM users", "SELECT if(kind = 'password_reset', 1, 0), j['password'] FROM t",
        "SELECT * FROM t WHERE kind IN ('password', 'token') AND has_password = true",
        "SELECT get_json_object(v, '$.secret'), 2",
        "CREATE TABLE t (token STRING, catalog DECIMAL(4,2), secret INT)",
        "SELECT 1 FROM a JOIN b ON a.token = b.token WHERE header.kind = 'x'",
        "CREATE CATALOG tokens WITH (uri = 'u')"}) {
    EXPECT_EQ(MaskSecrets(text), text);
  }
}

TEST(Masking, LeavesEveryValueOfAQueryAlone) {
  for (const std::string& text : Strings{
           "SELECT sum(n) FROM t WHERE token_symbol = 'USDC'",
           "SELECT * FROM t WHERE t.password <> 'x' AND secret LIKE 'a%' AND auth.token = 'b'",
           "SELECT CASE kind WHEN 'token' THEN 'a' ELSE 'b' END, map('api_key', 'c'), j['sasl.password']",
           "SELECT * FROM t WHERE url LIKE '%token=%' OR url = 'https://me:pw@example.com'",
           "INSERT INTO tokens VALUES ('password', 'x'), ('ssl.key.pem', '-----BEGIN PRIVATE KEY-----')",
           "CREATE TABLE t (token STRING DEFAULT 'none' COMMENT 'the token = its name') COMMENT 'secret=1'",
           "CREATE TABLE tokens WITH (connector = 'kafka', topic = 'tokens', format = 'json')",
           "SET query_tag = 'token=7'",
           "SELECT 1 -- one token each\n",
           "CREATE PIPE p AS INSERT INTO t " + Reading("map('client.id', 'tokens')") + " WHERE token = 'a'",
           Reading("map('sasl.password', secret('login'))"),
           Reading("map('ssl.ca.pem', '-----BEGIN CERTIFICATE-----\\nAPwdB=\\n-----END CERTIFICATE-----')"),
       }) {
    ParseStatement(text);
    EXPECT_EQ(MaskSecrets(text), text);
    EXPECT_FALSE(FindMask(text)) << text;
  }
  const std::string broken = "SELECT sum(n) FORM t WHERE token_symbol = 'USDC'";
  EXPECT_EQ(MaskSecrets(broken), broken);
}

TEST(Masking, WhatHidesASecretCannotRun) {
  for (const std::string& text : Strings{
           Reading("map('sasl.password', 'hunter2')"),
           Reading("map('a', 'b', 'kafka.sasl.password', 'hun' || 'hunter2', 'c', 'd')"),
           Reading("map(concat('sasl.pass', 'word'), 'hunter2')"),
           Reading("map('sasl.password', (SELECT 'hunter2'))"),
           Reading("(SELECT map('sasl.password', 'hunter2'))"),
           Reading("map('sasl.password=hunter2')"),
           Reading("map('schema_registry.api_secret', 'hunter2')") + " WHERE",
           "SELECT (" + Reading("map('sasl.password', 'hunter2')") + ")",
           "CREATE CONNECTION c TYPE kafka SASL_PASSWORD = 'hunter2'",
           "CREATE CATALOG c WITH (uri = 'https://me:hunter2@example.com')",
           "CREATE TABLE t WITH (client_configs = 'a=b,sasl.password=hunter2')",
           "CREATE TABLE t WITH ('catalog.rest.token' = hunter2)",
           "CREATE TABLE t WITH (adls.acount-key = 'hunter2')",
           "CREATE TABLE t WITH (gcs.oauth2.tokn = 'hunter2', s3.secert-access-key = 'hunter2')",
           "CREATE CATALOG c WITH (credentail = 'hunter2')",
           "SELECT 1; CREATE TABLE t WITH (sasl.password = 'hunter2",
       }) {
    const std::string masked = MaskSecrets(text);
    EXPECT_FALSE(masked.contains("hunter2")) << masked;
    EXPECT_EQ(CodeOf([&] { RefuseMasked(masked); }), "invalid_statement") << masked;
  }
}

TEST(Masking, SixStarsElsewhereAreAString) {
  EXPECT_FALSE(FindMask("SELECT '******' AS password, replace(card, '1234', '******') /******/ FROM t"));
}

}  // namespace
}  // namespace lakepipe::sql
