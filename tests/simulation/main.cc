// simulation FIRST_SEED COUNT [scenarios]. Prints what happened and a digest, or the first seed that fails.

#include "base/error.h"
#include "base/numbers.h"
#include "query/engine.h"
#include "world.h"

int main(int argc, char** argv) {
  using namespace lakepipe;
  const bool scenarios = argc == 4 && std::string_view(argv[3]) == "scenarios";
  const auto first = argc == 3 || scenarios ? ParseInteger(argv[1]) : std::nullopt;
  const auto count = first ? ParseInteger(argv[2]) : std::nullopt;
  if (!first || !count) {
    fmt::print("usage: simulation FIRST_SEED COUNT [scenarios]\n");
    return 2;
  }
  // The servers' logs help only when one seed is replayed.
  if (*count > 1 && std::freopen("/dev/null", "w", stderr) == nullptr) return 2;
  if (scenarios) simulation::replay_words = " scenarios";
  query::Engine engine(int64_t{1} << 28, "");
  uint64_t digest = 0;
  for (int64_t seed = *first; seed < *first + *count; ++seed) {
    digest += simulation::RunSeeded(seed, [&] {
      try {
        (scenarios ? simulation::PlayScenarios : simulation::Play)(engine);
      } catch (...) {
        simulation::Fail(CurrentError().Describe());
      }
    });
  }
  for (const auto& [what, times] : simulation::tally) fmt::print("{}: {}\n", what, times);
  fmt::print("seeds: {}\ndigest: {}\n", *count, digest);
}
