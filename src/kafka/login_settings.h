#pragma once

#include "kafka/settings.h"

// The settings of SASL, in the ways that Java's clients and others write them. Private to this folder.
namespace lakepipe::kafka {

// Turns sasl.jaas.config into settings of their own.
void TranslateJaas(const std::string& text, Options& options);
// The same for a Java class that only turns on what we have built in. False for any other setting.
bool TranslateHandler(const std::string& key, const std::string& value, Options& options);
// When all settings are in: fills in what follows from them, and refuses a login that cannot work.
void CompleteLogin(ClientSettings& settings);

}  // namespace lakepipe::kafka
