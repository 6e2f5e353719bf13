#include "runtime/team.h"

#include <stdlib.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <new>

#include "runtime/float_state.h"
#ifdef _WIN32
#include "runtime/windows_threads.h"
#else
#include "runtime/posix_threads.h"
#endif

namespace knncore {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{50};
// Waking a thread takes about as long as a small search, so one that waits stays awake this long.
constexpr std::chrono::microseconds kAwake{60};
constexpr std::chrono::milliseconds kLongestIdle{50};  // Then a helper ends.
constexpr size_t kStackBytes = 4 << 20;  // Some systems' default is too small for the kernels.

static const ThreadSlot worker_slot;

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
    if (!worker_slot.set(&worker)) outcome = NO_MEMORY;
    without_ending([&] {
      for (int64_t mine = next++; mine < n_tasks && !should_stop(&worker); mine = next++) {
        task(job, mine, &worker);
        ++done;
      }
    });
    worker_slot.set(outer);
  }
};

namespace {

struct Helper;

// The helpers that no team has.
struct Pool {
  Mutex mutex;  // Every helper sleeps under it too.
  Helper* first = nullptr;
  int forks = 0;  // Helpers from before the latest fork exist only in the parent.
} pool;

struct Helper {
  enum State { IDLE, ASKED, WORKING, DISMISSED };
  std::atomic<State> state{IDLE};
  Condition changed;
  Worker worker;
  Helper* next = nullptr;  // In the pool, or in its team.
  Thread thread;

  static Helper* start() {
    void* memory = malloc(sizeof(Helper));
    if (!memory) return nullptr;
    Helper* helper = new (memory) Helper;
    return helper->thread.start<serve>(helper, kStackBytes) ? helper : (helper->destroy(), nullptr);
  }

  void destroy() {
    this->~Helper();
    free(this);
  }

  void announce(State now) {
    const std::lock_guard<Mutex> lock(pool.mutex);
    state = now;
    changed.notify_all();
  }

  bool turns(State from, State to) { return state.compare_exchange_strong(from, to); }

  // Returns false if the state is still the same after `longest`.
  bool leaves(State present, std::chrono::milliseconds longest) {
    for (const auto end = Clock::now() + kAwake; state == present; yield_cpu())
      if (Clock::now() > end) {
        std::unique_lock<Mutex> lock(pool.mutex);
        // Any wake-up counts: a team may have come and gone before this thread could start.
        return state != present || changed.wakes(lock, longest);
      }
    return true;
  }

  // Returns false if it is not in the pool.
  bool retires() {
    const std::lock_guard<Mutex> lock(pool.mutex);
    Helper** link = &pool.first;
    while (*link && *link != this) link = &(*link)->next;
    if (!*link) return false;
    *link = next;
    return true;
  }

  static void serve(void* context) {
    Helper& self = *static_cast<Helper*>(context);
    while (self.state != DISMISSED) {
      if (self.turns(ASKED, WORKING)) {
        DefaultFloatState float_state;
        float_state.enter();
        self.worker.team->work(self.worker.index);
        self.announce(IDLE);
      } else if (!self.leaves(IDLE, kLongestIdle) && self.retires()) {
        self.thread.detach();
        self.destroy();
        break;
      }
    }
  }
};

// Idle helpers end before a fork, so a program that is in no call forks with none of our threads.
void before_fork() {
  pool.mutex.lock();
  while (Helper* helper = pool.first) {
    pool.first = helper->next;
    pool.mutex.unlock();
    helper->announce(Helper::DISMISSED);
    helper->thread.join();
    helper->destroy();
    pool.mutex.lock();
  }
}

const bool watches_forks = watch_forks(
    before_fork, [] { pool.mutex.unlock(); }, [] { ++pool.forks, pool.mutex.unlock(); });

// Null if the system refuses another thread.
Helper* hire() {
  std::unique_lock<Mutex> lock(pool.mutex);
  Helper* helper = pool.first;
  if (helper) return pool.first = helper->next, helper;
  lock.unlock();
  return Helper::start();
}

void release(Helper* helper, int forks) {
  const std::lock_guard<Mutex> lock(pool.mutex);
  if (forks != pool.forks) return;
  helper->next = pool.first;
  pool.first = helper;
}

}  // namespace

void sleep_forever(void*) {
  for (;;) sleep_long();
}

Worker* own_worker() noexcept {
  return worker_slot.exists ? static_cast<Worker*>(worker_slot.get()) : nullptr;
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
  if (!worker_slot.exists || !watches_forks) return NO_MEMORY;
  Team team{task, job, n_tasks, poll, host};
  const int forks = pool.forks;
  Helper* hired = nullptr;
  for (int index = 1; index < threads; ++index) {
    Helper* helper = hire();
    if (!helper) {
      team.outcome = NO_THREAD;
      break;
    }
    helper->next = hired;
    helper->worker = {&team, index};
    helper->thread.take_callers_cpus();
    helper->announce(Helper::ASKED);
    hired = helper;
  }
  team.work(0);
  while (Helper* helper = hired) {
    // No task is left for one that has not started, so nobody waits for it.
    if (!helper->turns(Helper::ASKED, Helper::IDLE))
      without_ending([&] {
        for (Worker caller{&team, 0}; helper->state == Helper::WORKING; should_stop(&caller))
          helper->leaves(Helper::WORKING, kPollInterval);
      });
    hired = helper->next;
    release(helper, forks);
  }
  return team.outcome;
}

}  // namespace knncore

// threadpoolctl tells this library from others of its name by this symbol.
extern "C" KNNCORE_EXPORT void knncore_team() {}
