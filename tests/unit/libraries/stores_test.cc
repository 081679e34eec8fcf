#include "iceberg/io/table_files.h"
#include "iceberg/stores/azure_account.h"
#include "iceberg/stores/storage.h"
#include "planning/core/warehouse.h"
#include "support/support.h"

// Nothing here makes a request.
namespace lakepipe::iceberg {
namespace {

std::string RefusalOf(const std::function<void()>& work) try {
  work();
  return "";
} catch (const Error& error) {
  return error.code() == kInvalid ? error.Describe() : "another code";
}

// Its URL, and its token or key.
std::string AzureLogin(const char* uri, const Properties& settings) try {
  const AzureAccount account = AzureAccount::Of(*ObjectUri::Parse(uri), settings);
  return fmt::format("{} {}", account.url, account.sas_token.empty() ? account.key : account.sas_token);
} catch (const Error& error) {
  return error.message();
}

constexpr const char* kAzureFile = "abfss://c@acct.dfs.core.windows.net/t/f";

TEST(Stores, TakeJavasAndPyIcebergsNamesForAzure) {
  const std::pair<Properties, const char*> cases[] = {
      {{}, "https://acct.blob.core.windows.net "},
      {{{"adls.account-key", "key"}}, "https://acct.blob.core.windows.net key"},
      {{{"adls.auth.shared-key.account.key", "key"}, {"adls.sas-token.other.dfs.core.windows.net", "no"}},
       "https://acct.blob.core.windows.net key"},
      {{{"adls.account-key", "key"},
        {"adls.sas-token", "any"},
        {"adls.sas-token.acct.dfs.core.windows.net", "own"}},
       "https://acct.blob.core.windows.net own"},
      {{{"adls.account-key", " key \r\n"}}, "https://acct.blob.core.windows.net key"},
      {{{"adls.sas-token", "cut\nshort"}}, "adls.sas-token holds a line break or another control character"},
      {{{"adls.sas-token.acct", "own"}}, "https://acct.blob.core.windows.net own"},
      {{{"adls.connection-string.acct.dfs.core.windows.net", "http://127.0.0.1:1/acct?sig=s"}},
       "http://127.0.0.1:1/acct ?sig=s"},
      {{{"adls.connection-string",
         "AccountName=acct;AccountKey=a2V5==;EndpointSuffix=core.chinacloudapi.cn"}},
       "https://acct.blob.core.chinacloudapi.cn a2V5=="},
      {{{"adls.blob-storage-authority", "127.0.0.1:1"},
        {"adls.blob-storage-scheme", "http"},
        {"adls.account-key", "key"}},
       "http://127.0.0.1:1/acct key"},
  };
  for (const auto& [settings, expected] : cases) EXPECT_EQ(AzureLogin(kAzureFile, settings), expected);
  EXPECT_EQ(AzureLogin("abfs://c/t", {{"adls.account-name", "acct"}}), "https://acct.blob.core.windows.net ");
  EXPECT_EQ(AzureLogin("abfs://c/t", {}), "abfs://c names no storage account");
}

TEST(Stores, SendCredentialsOnlyWhereTheyBelong) {
  setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=acct;SharedAccessSignature=servers", 1);
  EXPECT_EQ(AzureLogin(kAzureFile, {}), "https://acct.blob.core.windows.net servers");
  EXPECT_EQ(AzureLogin("abfss://c@other.dfs.core.windows.net/f", {}), "https://other.blob.core.windows.net ");
  EXPECT_TRUE(
      AzureLogin(kAzureFile, {{"adls.blob-storage-authority", "127.0.0.1:1"}}).contains("is not Azure's"));
  EXPECT_TRUE(
      AzureLogin("abfss://c@acct.example.com/f", {{"adls.sas-token", "own"}}).contains("is not Azure's"));
  unsetenv("AZURE_STORAGE_CONNECTION_STRING");
  const auto elsewhere = NewFileIo({{"gcs.service.host", "https://127.0.0.1:1"}});
  EXPECT_TRUE(RefusalOf([&] { elsewhere->Create("gs://b/f"); }).contains("is not Google's"));
}

TEST(Stores, RefuseWrongSettingsWithoutQuotingThem) {
  const std::pair<Properties, const char*> cases[] = {
      {{{"s3.sse.type", "hunter2"}}, "s3.sse.type must be"},
      {{{"s3.sse.key", "hunter2"}}, "without s3.sse.type"},
      {{{"s3.sse.type", "custom"}, {"s3.sse.key", "hunter2"}}, "32 bytes"},
      {{{"adls.client-secret", "hunter2"}}, "go together"},
      {{{"adls.account-key", "sig=hunter2"}}, "adls.sas-token"},
      {{{"adls.connection-string", "hunter2"}}, "neither AccountName"},
      {{{"gcs.credentials-json", R"({"type": "external_account", "hunter2": 1})"}}, "service account"},
      {{{"gcs.service.host", "hunter2"}}, "one URL"},
      {{{"gcs.no-auth", "hunter2"}}, "true or false"},
  };
  for (const auto& [settings, expected] : cases) {
    const std::string refusal = RefusalOf([&] { CheckStorageSettings(settings); });
    EXPECT_TRUE(refusal.contains(expected) && !refusal.contains("hunter2")) << expected << ": " << refusal;
  }
}

TEST(Stores, AreToldApartByTheirUris) {
  EXPECT_EQ(PlainPath("s3a://b/k"), PlainPath("s3://b/k"));
  EXPECT_EQ(PlainPath("abfs://c@a/k"), PlainPath("abfss://c@a/k"));
  EXPECT_NE(PlainPath("gs://b/k"), PlainPath("s3://b/k"));
  EXPECT_EQ(planning::CheckedWarehouse("gcs://b/k/"), "gs://b/k");
  EXPECT_EQ(planning::CheckedWarehouse(kAzureFile), kAzureFile);
  for (const char* wrong : {"gs://", "gs:///k", "gs://b//k", "s3://me:pw@b/k", "abfss://c:pw@a/k",
                            "abfss://c@a@b/k", "abfss://c@a/k?sig=s", "hdfs://host/k"})
    EXPECT_NE(RefusalOf([&] { planning::CheckedWarehouse(wrong); }), "") << wrong;
}

}  // namespace
}  // namespace lakepipe::iceberg
