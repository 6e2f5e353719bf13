// What a team needs from Linux or macOS. windows_threads.h has the same names.
//
// These calls report failures as values. Throwing a C++ exception, or first using a thread_local of
// a loaded library, needs memory itself and aborts without it.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <initializer_list>
#include <mutex>

#include "runtime/team.h"

#define KNNCORE_EXPORT __attribute__((visibility("default")))

namespace knncore {
namespace {

using Mutex = std::mutex;

struct Condition : std::condition_variable {
  // Returns false if nothing woke it in time.
  bool wakes(std::unique_lock<Mutex>& lock, std::chrono::milliseconds longest) {
    return wait_for(lock, longest) == std::cv_status::no_timeout;
  }
};

// Holds a pointer for each thread.
struct ThreadSlot {
  pthread_key_t key{};
  const bool exists = pthread_key_create(&key, nullptr) == 0;
  void* get() const { return pthread_getspecific(key); }
  bool set(void* value) const { return pthread_setspecific(key, value) == 0; }
};

class Thread {
 public:
  template <void (*Run)(void*)>
  bool start(void* context, size_t stack_bytes) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, stack_bytes);
    // It outlives the call, so it must not take a signal that the program blocks later.
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const auto run = [](void* context) -> void* { return Run(context), nullptr; };
    const bool started = pthread_create(&thread_, &attributes, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return started;
  }

  void take_callers_cpus() {
#ifdef __linux__
    cpu_set_t wanted;
    if (sched_getaffinity(0, sizeof wanted, &wanted) == 0 && !CPU_EQUAL(&wanted, &cpus_))
      pthread_setaffinity_np(thread_, sizeof cpus_, &(cpus_ = wanted));
#endif
  }

  void detach() { pthread_detach(thread_); }
  void join() { pthread_join(thread_, nullptr); }

 private:
  pthread_t thread_;
#ifdef __linux__
  cpu_set_t cpus_ = {};
#endif
};

void yield_cpu() { sched_yield(); }
void sleep_long() { pause(); }

bool watch_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

// As Python shuts down, it ends any other thread that asks for the GIL. The rest of the team would
// go on reading that thread's stack, so it sleeps until the process is gone.
template <class Steps>
void without_ending(Steps steps) {
  pthread_cleanup_push(sleep_forever, nullptr);
  steps();
  pthread_cleanup_pop(0);
}

}  // namespace
}  // namespace knncore
