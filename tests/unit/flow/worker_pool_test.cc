#include "flow/workers/worker_pool.h"

#include <atomic>
#include <latch>
#include <string>

#include "support/support.h"

namespace lakepipe::flow {
namespace {

TEST(WorkerPool, RunsAsManyTasksAtOnceAsItHasThreads) {
  WorkerPool pool({.threads = 3, .long_step = std::chrono::hours(1)});
  WorkerPool::Account account;
  std::latch all_inside(3);
  std::latch release(1);
  const auto step = [&] {
    all_inside.count_down();
    release.wait();
    return false;
  };
  std::list<WorkerPool::Task> tasks;
  for (int i = 0; i < 3; ++i) tasks.emplace_back(pool, account, step).Wake();
  all_inside.wait();
  WorkerPool::Task extra(pool, account, [] { return false; });
  extra.Wake();
  EXPECT_EQ(pool.load().running, 3);
  EXPECT_EQ(pool.load().queued, 1);
  release.count_down();
}

TEST(WorkerPool, LongStepsKeepNoOtherFromRunning) {
  WorkerPool pool({.threads = 1, .long_step = Millis(20)});
  WorkerPool::Account account;
  std::latch all_inside(3);
  std::list<WorkerPool::Task> tasks;
  const auto step = [&] {
    all_inside.arrive_and_wait();
    return false;
  };
  for (int i = 0; i < 3; ++i) tasks.emplace_back(pool, account, step).Wake();
  all_inside.wait();
  tasks.clear();
  EXPECT_EQ(pool.load().running, 0);
}

TEST(WorkerPool, TheFlowThatHasHadLeastGoesFirstHoweverManyTasksOthersHave) {
  WorkerPool pool({.threads = 1, .suspended = true});
  WorkerPool::Account greedy{std::chrono::hours(1)};
  WorkerPool::Account modest;
  std::string order;
  std::latch done(6);
  const auto step = [&](char name, int turns) {
    return [&, name, turns]() mutable {
      order += name;
      done.count_down();
      return --turns > 0;
    };
  };
  std::list<WorkerPool::Task> tasks;
  for (int i = 0; i < 3; ++i) tasks.emplace_back(pool, greedy, step('g', 1)).Wake();
  tasks.emplace_back(pool, modest, step('m', 3)).Wake();
  EXPECT_EQ(pool.load().queued, 4);
  pool.Configure({.threads = 1});
  done.wait();
  EXPECT_EQ(order, "mmmggg");
}

TEST(WorkerPool, AQueryWaitsForEveryFlow) {
  WorkerPool pool({.threads = 1, .suspended = true});
  WorkerPool::Account query{.is_spare = true};
  WorkerPool::Account flow{std::chrono::hours(1)};
  std::string order;
  std::latch done(3);
  const auto step = [&](char name) {
    order += name;
    done.count_down();
    return order.size() == 1;
  };
  WorkerPool::Task scan(pool, query, [&] { return step('q'); });
  WorkerPool::Task load(pool, flow, [&] { return step('f'); });
  scan.Wake();
  load.Wake();
  pool.Configure({.threads = 1});
  done.wait();
  EXPECT_EQ(order, "ffq");
}

TEST(WorkerPool, ATaskThatNeverRestsDoesNotStarveAnother) {
  WorkerPool pool({.threads = 1});
  WorkerPool::Account busy_account;
  WorkerPool::Account other_account;
  std::atomic<bool> served = false;
  WorkerPool::Task busy(pool, busy_account, [] { return true; });
  WorkerPool::Task other(pool, other_account, [&] {
    served = true;
    served.notify_all();
    return false;
  });
  busy.Wake();
  other.Wake();
  served.wait(false);
  busy.Retire();
  EXPECT_GT(busy_account.used.count(), 0);
}

}  // namespace
}  // namespace lakepipe::flow
