#include "team.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace knncore {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{50};

thread_local Team* own_team = nullptr;

struct Team {
  Task task;
  void* job;
  int64_t n_tasks;
  Poll poll;
  void* host;
  Clock::time_point next_poll = Clock::now() + kPollInterval;
  std::atomic<int64_t> next{0};
  std::atomic<int64_t> done{0};
  std::atomic<bool> stopped{false};

  void work(int index) {
    Worker worker{this, index};
    Team* const outer = std::exchange(own_team, this);  // A user's function may call the library.
    for (int64_t mine = next++; mine < n_tasks && !should_stop(&worker); mine = next++) {
      task(job, mine, &worker);
      ++done;
    }
    own_team = outer;
  }
};

bool should_stop(Worker* worker) noexcept {
  Team& team = *worker->team;
  if (worker->index == 0 && !team.stopped && Clock::now() >= team.next_poll) {
    if (team.poll(team.host, team.done)) team.stopped = true;
    team.next_poll = Clock::now() + kPollInterval;
  }
  return team.stopped;
}

void* stop_own_team() noexcept {
  own_team->stopped = true;
  return own_team->host;
}

void run_tasks(Task task, void* job, int64_t n_tasks, int threads, Poll poll, void* host) noexcept {
  Team team{task, job, n_tasks, poll, host};
  if (threads <= 1) return team.work(0);

  std::mutex mutex;
  std::condition_variable one_finished;
  size_t finished = 0;
  std::vector<std::thread> helpers;
  try {
    for (int index = 1; index < threads; ++index)
      helpers.emplace_back([&, index] {
        team.work(index);
        const std::lock_guard<std::mutex> lock(mutex);
        ++finished;
        one_finished.notify_one();
      });
  } catch (const std::exception&) {
    // The threads that did start share all tasks, and the answer does not depend on their number.
  }
  team.work(0);

  const auto all_finished = [&] {
    std::unique_lock<std::mutex> lock(mutex);
    return one_finished.wait_for(lock, kPollInterval, [&] { return finished == helpers.size(); });
  };
  for (Worker caller{&team, 0}; !all_finished();) should_stop(&caller);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace knncore
