// POSIX threads report failures as values. Throwing a C++ exception, or first using a thread_local
// of a loaded library, needs memory itself and aborts without it.
#include "runtime/team.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace knncore {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{50};
constexpr size_t kStackBytes = 4 << 20;  // Some systems' default is too small for the kernels.

static pthread_key_t worker_key;
static const bool has_key = pthread_key_create(&worker_key, nullptr) == 0;

// As Python shuts down, it ends any other thread that asks for the GIL. The rest of the team would
// go on reading that thread's stack, so it sleeps until the process is gone.
template <class Steps>
static void without_ending(Steps steps) {
  pthread_cleanup_push(sleep_forever, nullptr);
  steps();
  pthread_cleanup_pop(0);
}

struct Team {
  Task task;
  void* job;
  int64_t n_tasks;
  Poll poll;
  void* host;
  Clock::time_point next_poll = poll ? Clock::now() + kPollInterval : Clock::time_point();
  std::atomic<int64_t> next{0};
  std::atomic<int64_t> done{0};
  std::atomic<Outcome> outcome{FINISHED};

  void work(int index) {
    Worker worker{this, index};
    Worker* const outer = own_worker();  // A user's function may call the library.
    if (pthread_setspecific(worker_key, &worker) != 0) outcome = NO_MEMORY;
    without_ending([&] {
      for (int64_t mine = next++; mine < n_tasks && !should_stop(&worker); mine = next++) {
        task(job, mine, &worker);
        ++done;
      }
    });
    pthread_setspecific(worker_key, outer);
  }
};

namespace {

struct Arrivals {
  std::mutex mutex;
  std::condition_variable one_more;
  int count = 0;

  bool wait_a_while_for(int expected) {
    std::unique_lock<std::mutex> lock(mutex);
    return one_more.wait_for(lock, kPollInterval, [&] { return count == expected; });
  }
};

struct Helper {
  Worker worker;
  Arrivals* finished;
  pthread_t thread;

  static void* run(void* self) {
    const Helper& helper = *static_cast<Helper*>(self);
    helper.worker.team->work(helper.worker.index);
    const std::lock_guard<std::mutex> lock(helper.finished->mutex);
    ++helper.finished->count;
    helper.finished->one_more.notify_one();
    return nullptr;
  }

  bool start() {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, kStackBytes);
    const bool started = pthread_create(&thread, &attributes, run, this) == 0;
    pthread_attr_destroy(&attributes);
    return started;
  }
};

}  // namespace

void sleep_forever(void*) {
  for (;;) pause();
}

Worker* own_worker() noexcept {
  return has_key ? static_cast<Worker*>(pthread_getspecific(worker_key)) : nullptr;
}

bool should_stop(Worker* worker) {
  Team& team = *worker->team;
  if (team.outcome != FINISHED) return true;
  if (worker->index == 0 && team.poll && Clock::now() >= team.next_poll) {
    if (team.poll(team.host, team.done)) team.outcome = STOPPED;
    team.next_poll = Clock::now() + kPollInterval;
  }
  return team.outcome != FINISHED;
}

void* stop_own_team(Outcome why) noexcept {
  Team* team = own_worker()->team;
  team->outcome = why;
  return team->host;
}

Outcome run_tasks(Task task, void* job, int64_t n_tasks, int threads, Poll poll, void* host) {
  if (!has_key) return NO_MEMORY;
  Team team{task, job, n_tasks, poll, host};
  if (threads <= 1) {
    team.work(0);
    return team.outcome;
  }

  Helper* helpers = static_cast<Helper*>(malloc((threads - 1) * sizeof(Helper)));
  if (!helpers) return NO_MEMORY;
  Arrivals finished;
  int started = 0;
  for (; started < threads - 1; ++started) {
    helpers[started] = {{&team, started + 1}, &finished, {}};
    if (!helpers[started].start()) {
      team.outcome = NO_THREAD;
      break;
    }
  }
  team.work(0);
  without_ending([&] {
    for (Worker caller{&team, 0}; !finished.wait_a_while_for(started);) should_stop(&caller);
  });
  for (int i = 0; i < started; ++i) pthread_join(helpers[i].thread, nullptr);
  free(helpers);
  return team.outcome;
}

}  // namespace knncore

// threadpoolctl tells this library from others of its name by this symbol.
extern "C" __attribute__((visibility("default"))) void knncore_team() {}
