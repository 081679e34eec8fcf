#pragma once

// The properties of a table that several parts of the server read.
namespace lakepipe::store {

// Every table that lakepipe creates has this property.
inline constexpr const char* kCreatedBy = "lakepipe.created-by";
// The start of the properties by which users steer maintenance.
inline constexpr std::string_view kMaintenancePrefix = "lakepipe.maintenance.";

// The value of kCreatedBy in a table that shares its name with the sink that created it.
inline constexpr const char* kCreatedBySink = "sink";
// A property of system.dead_letters that is new with each restore. It keeps a restored cluster's nodes out of
// the original's consumer groups.
inline constexpr const char* kRestoreIdProperty = "lakepipe.restore-id";

}  // namespace lakepipe::store
