#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

// Every bound that a user can meet. docs/limits.md states them.
namespace lakepipe::limits {

inline constexpr size_t kMiB = size_t{1} << 20;

inline constexpr size_t kStatementBytes = 4 * kMiB;
inline constexpr size_t kRequestBytes = 16 * kMiB;
inline constexpr size_t kGeneratedSqlBytes = 32 * kMiB;
inline constexpr int kSqlDepth = 200;
inline constexpr size_t kNameBytes = 255;
inline constexpr size_t kColumns = 2000;
// Arrow hands no deeper array from one library or process to another.
inline constexpr int kTypeDepth = 62;
inline constexpr size_t kResultRows = 1'000'000;
inline constexpr size_t kResultBytes = 128 * kMiB;
inline constexpr size_t kValueBytes = 128 * kMiB;
inline constexpr size_t kSessions = 10'000;
inline constexpr size_t kConcurrentRequests = 32;
inline constexpr size_t kWaitingRequests = 256;
inline constexpr size_t kHttpConnections = 1024;
inline constexpr std::chrono::seconds kRequestBodyTime{60};
inline constexpr std::chrono::days kReceiptRetention{7};
inline constexpr size_t kSessionSettingsBytes = 64 * size_t{1024};
inline constexpr int64_t kPageItems = 1000;
inline constexpr int64_t kPreviewOffsets = 1000;
inline constexpr size_t kSparkOperations = 64;
inline constexpr size_t kSparkBufferBytes = 8 * kMiB;
inline constexpr std::chrono::seconds kSparkReattach{60};

inline constexpr int kJsonDepth = 256;
inline constexpr int kAvroDepth = 64;
inline constexpr int kProtobufDepth = 64;
inline constexpr size_t kSchemaReferences = 200;
inline constexpr size_t kCachedSchemas = 10'000;
inline constexpr size_t kSampledRecords = 1000;
inline constexpr size_t kHttpAnswerBytes = 256 * kMiB;
inline constexpr std::chrono::seconds kHttpConnectTimeout{5};
inline constexpr std::chrono::seconds kHttpTimeout{30};
inline constexpr int64_t kDeletedRows = 20'000'000;
inline constexpr size_t kSequenceTextBytes = 64;
// Open dead letters of one flow into a keyed table, whose key only their message's key can tell.
inline constexpr size_t kUnkeyedLetters = 500'000;
inline constexpr size_t kMirroredTopics = 2000;
inline constexpr std::chrono::hours kStatementTime{1};

inline constexpr std::chrono::milliseconds kKafkaTimeout{8000};
// For answers that are worth less than the wait: lag in SHOW, checks beside a running flow.
inline constexpr std::chrono::milliseconds kKafkaProbeTimeout{2000};
inline constexpr std::chrono::seconds kKafkaStall{30};
inline constexpr int64_t kMessageBytes = 100'000'000;

inline constexpr int kCommitAttempts = 100;
inline constexpr int kChangeAttempts = 10;
inline constexpr int kViewDepth = 32;
inline constexpr size_t kOpenFilesPerWriter = 32;
inline constexpr int kVirtualClusterThreads = 256;

inline constexpr std::chrono::days kJobRetention{7};
inline constexpr int64_t kJobsKept = 200'000;
inline constexpr size_t kJobTextCharacters = 4000;

}  // namespace lakepipe::limits
