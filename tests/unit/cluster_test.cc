#include "flow/cluster.h"

#include <atomic>
#include <latch>

#include "support.h"

namespace lakepipe::flow {
namespace {

TEST(Cluster, RunsAsManyTasksAtOnceAsItHasThreads) {
  Cluster cluster({.threads = 3});
  Cluster::Account account;
  std::latch all_inside(3);
  std::latch release(1);
  const auto step = [&] {
    all_inside.count_down();
    release.wait();
    return false;
  };
  std::list<Cluster::Task> tasks;
  for (int i = 0; i < 3; ++i) tasks.emplace_back(cluster, account, step).Wake();
  all_inside.wait();
  Cluster::Task extra(cluster, account, [] { return false; });
  extra.Wake();
  EXPECT_EQ(cluster.load().running, 3);
  EXPECT_EQ(cluster.load().queued, 1);
  release.count_down();
}

TEST(Cluster, TheFlowThatHasHadLeastGoesFirstHoweverManyTasksOthersHave) {
  Cluster cluster({.threads = 1, .suspended = true});
  Cluster::Account greedy{std::chrono::hours(1)};
  Cluster::Account modest;
  std::string order;
  std::latch done(6);
  const auto step = [&](char name, int turns) {
    return [&, name, turns]() mutable {
      order += name;
      done.count_down();
      return --turns > 0;
    };
  };
  std::list<Cluster::Task> tasks;
  for (int i = 0; i < 3; ++i) tasks.emplace_back(cluster, greedy, step('g', 1)).Wake();
  tasks.emplace_back(cluster, modest, step('m', 3)).Wake();
  EXPECT_EQ(cluster.load().queued, 4);
  cluster.Configure({.threads = 1});
  done.wait();
  EXPECT_EQ(order, "mmmggg");
}

TEST(Cluster, ATaskThatNeverRestsDoesNotStarveAnother) {
  Cluster cluster({.threads = 1});
  Cluster::Account busy_account;
  Cluster::Account other_account;
  std::atomic<bool> served = false;
  Cluster::Task busy(cluster, busy_account, [] { return true; });
  Cluster::Task other(cluster, other_account, [&] {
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
