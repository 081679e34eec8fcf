#pragma once

#include <random>
#include <string>

#include "value.h"

// Each appends a record to `out`. The binary ones follow the schemas that schemas.py makes.
namespace lakepipe::bench {

// Shuffles the keys of every object, and leaves out absent fields. A third of the messages escape all that is
// not ASCII, as Python's do.
void AppendJson(const Value& record, std::minstd_rand& random, std::string& out);
void AppendAvro(const Value& record, std::string& out);
// Numbers the fields from 1. It writes zeros too, without which Flink would read NULL.
void AppendProtobuf(const Value& record, std::string& out);

}  // namespace lakepipe::bench
