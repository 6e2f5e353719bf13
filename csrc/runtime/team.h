// Runs numbered tasks on the caller's thread and on helpers, which wait briefly for the next call.
#pragma once

#include <stdint.h>

namespace knncore {

struct Team;

struct Worker {
  Team* team;
  int index;  // 0 is the caller's own thread.
};

using Task = void (*)(void* job, int64_t task, Worker* worker);
// Called on the caller's thread about 20 times a second. Returning true stops the team.
using Poll = bool (*)(void* host, int64_t tasks_done);

enum Outcome { FINISHED, STOPPED, NO_MEMORY, NO_THREAD };

// `poll` may be null. Every task has ended when it returns.
// Nothing on the way to a task or a poll is noexcept, since ending a thread unwinds its stack.
Outcome run_tasks(Task task, void* job, int64_t n_tasks, int threads, Poll poll, void* host);

// Long tasks ask this every few milliseconds, and return early if it says so.
bool should_stop(Worker* worker);

// The calling thread's worker, or null outside a task.
Worker* own_worker() noexcept;

// Never returns. For a thread that has nowhere to go, because its host is shutting down.
void sleep_forever(void* unused = nullptr);

// Stops the team that the calling thread is working for, and returns its host.
void* stop_own_team(Outcome why) noexcept;

}  // namespace knncore
