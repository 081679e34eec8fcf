// Arrow signs in and reads. Before it writes or deletes, it asks for the container's access list, which a
// token that was vended for one table's folder may not see. So Azure's client does those, through the Blob
// service, which accounts have with or without a hierarchical namespace.

#include <arrow/filesystem/azurefs.h>

#include <azure/core/io/body_stream.hpp>
#include <azure/storage/blobs.hpp>

#include "base/arrow/status.h"
#include "base/clock.h"
#include "iceberg/stores/azure_account.h"
#include "iceberg/stores/object_store.h"

namespace lakepipe::iceberg {
namespace {

namespace blobs = Azure::Storage::Blobs;

// For a request with its retries.
constexpr std::chrono::minutes kAzureTimeout{2};

Azure::Core::Context AzureDeadline() {
  return Azure::Core::Context(Azure::DateTime(std::chrono::system_clock::now() + kAzureTimeout));
}

// Arrow puts the account's name before an authority that starts with a dot, and after any other.
std::string AuthorityOf(const AzureAccount& account) {
  const std::string place = account.url.substr(account.url.find("://") + 3);
  if (place.ends_with("/" + account.name)) return place.substr(0, place.size() - account.name.size() - 1);
  if (place.starts_with(account.name + ".")) return place.substr(account.name.size());
  throw Error(kInvalid, "{} is not the endpoint of the storage account {}", account.url, account.name)
      .Hint("Its host starts with the account's name, or its path ends with it");
}

arrow::fs::AzureOptions OptionsFor(const AzureAccount& account) {
  arrow::fs::AzureOptions options;
  options.account_name = account.name;
  options.blob_storage_scheme = options.dfs_storage_scheme = account.url.substr(0, account.url.find(':'));
  options.blob_storage_authority = options.dfs_storage_authority = AuthorityOf(account);
  if (const std::string& token = account.sas_token; !token.empty()) {
    Check(options.ConfigureSASCredential(token.starts_with('?') ? token : "?" + token));
  } else if (!account.key.empty()) {
    Check(options.ConfigureAccountKeyCredential(account.key));
  } else if (!account.client_secret.empty()) {
    Check(
        options.ConfigureClientSecretCredential(account.tenant_id, account.client_id, account.client_secret));
  } else {
    Check(options.ConfigureDefaultCredential());
  }
  return options;
}

struct AzureClients {
  std::shared_ptr<arrow::fs::AzureFileSystem> arrow;
  blobs::BlobContainerClient container;
};

Azure::Core::IO::MemoryBodyStream AzureBody(std::string_view bytes) {
  return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

// Azure drops blocks that were never committed after a week.
class AzureUpload final : public Upload {
 public:
  // `blob` is asked for each request, so tokens can change in the middle of an upload.
  explicit AzureUpload(std::function<blobs::BlockBlobClient()> blob) : blob_(std::move(blob)) {}

  void Add(std::string_view part) override {
    blocks_.push_back(Base64(fmt::format("{:06}", blocks_.size())));
    auto body = AzureBody(part);
    blob_().StageBlock(blocks_.back(), body, {}, AzureDeadline());
  }

  void Finish(std::string_view last_part) override {
    if (blocks_.empty()) {
      auto body = AzureBody(last_part);
      blob_().Upload(body, {}, AzureDeadline());
    } else {
      Add(last_part);
      blob_().CommitBlockList(blocks_, {}, AzureDeadline());
    }
  }

 private:
  std::function<blobs::BlockBlobClient()> blob_;
  Strings blocks_;
};

ListedObject AsListed(const blobs::Models::BlobItem& blob) {
  const auto modified = static_cast<std::chrono::system_clock::time_point>(blob.Details.LastModified);
  return {blob.Name, std::chrono::floor<Millis>(modified.time_since_epoch()).count(),
          blob.Name.ends_with('/') || blob.Details.Metadata.contains("hdi_isfolder")};
}

class AzureStore final : public ObjectStore {
 public:
  AzureStore(ObjectUri root, std::shared_ptr<StoreSettings> settings)
      : root_(std::move(root)), settings_(std::move(settings)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const ObjectUri& file) override {
    return OpenWith(*Clients()->arrow, file);
  }

  std::unique_ptr<Upload> StartUpload(const ObjectUri& file) override {
    Clients();  // A wrong setting shows now, and not as an outage.
    return std::make_unique<AzureUpload>(
        [this, key = file.key] { return Clients()->container.GetBlockBlobClient(key); });
  }

  // Arrow would ask once for each partition's folder.
  std::vector<ListedObject> List(const ObjectUri& folder) override {
    blobs::ListBlobsOptions options;
    if (!folder.key.empty()) options.Prefix = folder.key + "/";
    options.Include = blobs::Models::ListBlobsIncludeFlags::Metadata;
    std::vector<ListedObject> objects;
    for (auto page = Clients()->container.ListBlobs(options, AzureDeadline()); page.HasPage();
         page.MoveToNextPage(AzureDeadline()))
      std::ranges::transform(page.Blobs, std::back_inserter(objects), AsListed);
    return objects;
  }

  void Delete(const ObjectUri& file) override {
    Clients()->container.GetBlobClient(file.key).DeleteIfExists({}, AzureDeadline());
  }

 private:
  std::shared_ptr<AzureClients> Clients() {
    const AzureAccount account = AzureAccount::Of(root_, *settings_->Get());
    return clients_.For(account, [&] {
      const arrow::fs::AzureOptions options = OptionsFor(account);
      const auto service = Unwrap(options.MakeBlobServiceClient());
      return std::make_shared<AzureClients>(Unwrap(arrow::fs::AzureFileSystem::Make(options)),
                                            service->GetBlobContainerClient(root_.bucket));
    });
  }

  ObjectUri root_;
  std::shared_ptr<StoreSettings> settings_;
  CachedClient<AzureAccount, AzureClients> clients_;
};

}  // namespace

std::unique_ptr<ObjectStore> NewAzureStore(const ObjectUri& root, std::shared_ptr<StoreSettings> settings) {
  return std::make_unique<AzureStore>(root, std::move(settings));
}

}  // namespace lakepipe::iceberg
