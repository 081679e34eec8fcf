#include "control/supervisor.h"
#include "flow/flow.h"
#include "flow/position/lineage.h"
#include "flow/workers/worker_slots.h"
#include "world.h"

namespace lakepipe::simulation {
namespace {

using std::chrono::seconds;

constexpr Millis kNever = std::chrono::hours(24);

// A topic of ten records, an empty table, and no random faults.
struct Stage {
  explicit Stage(query::Engine& engine) : world(engine) {
    CreateTarget(node);
    Produce();
    spec.batch_records = 1000;
    spec.task_offsets = 0;
  }

  void Produce() {
    for (int count = 0; count < 10; ++count) broker.Produce(0, kGood);
  }
  void Start() {
    flow.emplace(node.services, spec, [] {});
  }
  // Another flow that asks for every slot, again and again.
  void Crowd() {
    neighbour = std::jthread([this](const std::stop_token& end) {
      while (!end.stop_requested()) {
        const flow::WorkerSlots::Reservation reservation(node.slots, kSlots, [] {});
        while (!reservation.is_granted() && !end.stop_requested()) Pause(Millis(100));
        ++neighbour_turns;
        Pause(Millis(100));
      }
    });
  }
  int64_t loaded() const { return flow::RequirePosition(spec.load_target(), spec.position_key).OffsetOf(0); }
  bool Within(Millis time, const std::function<bool()>& condition) {
    for (const Deadline deadline(time); !deadline.passed() && !condition(); Pause(Millis(200)))
      broker.WakeListeners();
    return condition();
  }

  World world;
  FakeBroker& broker = *world.broker;
  Node node{world};
  flow::Spec spec = node.SpecFor(false);
  std::optional<flow::Flow> flow;
  int neighbour_turns = 0;
  std::jthread neighbour;
};

void Expect(bool holds, const char* what) {
  if (!holds) Fail(fmt::format("expected {}", what));
  ++tally["expectations"];
}

void FetchesFailWhileRequestsWork(Stage& stage) {
  stage.broker.first_fetch_time = kNever;
  stage.Start();
  stage.Crowd();
  const auto in_trouble = [&] { return stage.flow->report().trouble.has_value(); };
  Expect(stage.Within(seconds(45), in_trouble), "the stall to show");
  Expect(!stage.Within(seconds(45), std::not_fn(in_trouble)), "it to show for as long as it lasts");
  stage.broker.first_fetch_time = {};
  Expect(stage.Within(seconds(20), [&] { return stage.loaded() == 10 && !in_trouble(); }), "recovery");
}

void TheFirstFetchOutlastsATurn(Stage& stage) {
  stage.broker.first_fetch_time = seconds(8);
  stage.Start();
  stage.Crowd();
  Expect(stage.Within(seconds(30), [&] { return stage.loaded() == 10; }), "a slow flow to load in a crowd");
}

void ASlowWorkerGetsOnePartitionBeforeAnother(Stage& stage) {
  stage.broker.AddPartition();
  stage.broker.Produce(1, kGood);
  for (int round = 0; round < 4; ++round) stage.Produce();
  stage.broker.call_time = Millis(500);
  stage.spec.workers = 1;
  stage.spec.batch_records = 1;
  stage.Start();
  stage.Within(seconds(500), [&] { return stage.loaded() == 50 || stage.flow->report().trouble; });
  Expect(stage.loaded() == 50, "no alarm for the partition that waits");
}

void KafkaGoesDuringASplitBatch(Stage& stage) {
  stage.broker.first_fetch_time = kNever;
  stage.spec.task_offsets = 2;
  stage.Start();
  Expect(stage.Within(seconds(5), [&] { return stage.flow->report().workers > 0; }), "the workers to start");
  stage.broker.answers_requests = false;
  stage.Crowd();
  Expect(stage.Within(seconds(20), [&] { return stage.neighbour_turns > 0; }), "others to get its slots");
}

void TheTopicIsReplacedWhileKafkaCannotSaySo(Stage& stage) {
  stage.spec.idle_timeout = kNever;
  stage.Start();
  Expect(stage.Within(seconds(5), [&] { return stage.loaded() == 10; }), "the first records to load");
  stage.broker.answers_requests = false;
  stage.broker.topic_id = "another";
  stage.Produce();
  Expect(!stage.Within(seconds(10), [&] { return stage.loaded() > 10; }), "no record of the new topic");
  stage.broker.answers_requests = true;
  Expect(stage.Within(seconds(10), [&] { return stage.flow->report().state == flow::State::kFailed; }),
         "a failure");
}

// Two nodes that have loaded the topic together.
struct ClusterStage : Stage {
  explicit ClusterStage(query::Engine& engine) : Stage(engine) {
    world.is_cluster = true;
    one.emplace(world).Start();
    other.emplace(world).Start();
    Expect(
        Within(seconds(10), [&] { return loaded() == 10 && one->supervisor.ReportsOf(kFlowId).size() == 2; }),
        "both nodes to run the flow");
  }

  std::optional<Server> one;
  std::optional<Server> other;
};

void OneNodeHaltsAll(ClusterStage& stage) {
  {
    const control::Supervisor::Halt halt(stage.one->supervisor, kFlowId);
    stage.Produce();
    Expect(!stage.Within(seconds(20), [&] { return stage.loaded() > 10; }), "no commit during a halt");
  }
  Expect(stage.Within(seconds(10), [&] { return stage.loaded() == 20; }), "loading to go on after it");
}

void TheNodeThatWasAskedToStopIsCutOff(ClusterStage& stage) {
  stage.one->is_cut_off = true;
  stage.world.ChangeFlow(store::DesiredState::kStopped);
  const auto is_stopped = [&] {
    return stage.other->supervisor.StatusOf(stage.world.StoredFlow()).state == flow::State::kStopped;
  };
  Expect(!stage.Within(seconds(5), is_stopped), "the stop to wait for a node that may still commit");
  Expect(stage.Within(seconds(20), is_stopped), "the other node to complete it");
  stage.Produce();
  Expect(!stage.Within(seconds(20), [&] { return stage.loaded() > 10; }), "no commit after it");
}

void ANodeLosesTheState(ClusterStage& stage) {
  stage.one->is_cut_off = true;
  Expect(stage.Within(seconds(10), [&] { return stage.one->nodes.WhyCutOff().has_value(); }),
         "the node to know that it is cut off");
  stage.Produce();
  Expect(stage.Within(seconds(40), [&] { return stage.loaded() == 20; }), "its partitions to be loaded");
}

}  // namespace

void PlayScenarios(query::Engine& engine) {
  for (const auto scenario :
       {FetchesFailWhileRequestsWork, TheFirstFetchOutlastsATurn, ASlowWorkerGetsOnePartitionBeforeAnother,
        KafkaGoesDuringASplitBatch, TheTopicIsReplacedWhileKafkaCannotSaySo}) {
    Stage stage(engine);
    scenario(stage);
  }
  for (const auto scenario : {OneNodeHaltsAll, TheNodeThatWasAskedToStopIsCutOff, ANodeLosesTheState}) {
    ClusterStage stage(engine);
    scenario(stage);
  }
}

}  // namespace lakepipe::simulation
