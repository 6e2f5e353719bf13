// What a team needs from Windows. posix_threads.h has the same names, and says what they are for.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

#include <chrono>
#include <mutex>

#include "runtime/team.h"

#define KNNCORE_EXPORT __declspec(dllexport)

extern "C" __declspec(dllimport) BOOLEAN NTAPI RtlDllShutdownInProgress();

namespace knncore {
namespace {

struct Mutex {
  SRWLOCK handle = SRWLOCK_INIT;
  void lock() { AcquireSRWLockExclusive(&handle); }
  void unlock() { ReleaseSRWLockExclusive(&handle); }
};

struct Condition {
  CONDITION_VARIABLE handle = CONDITION_VARIABLE_INIT;
  void notify_all() { WakeAllConditionVariable(&handle); }
  bool wakes(std::unique_lock<Mutex>& lock, std::chrono::milliseconds longest) {
    return SleepConditionVariableSRW(&handle, &lock.mutex()->handle, DWORD(longest.count()), 0);
  }
};

struct ThreadSlot {
  const DWORD key;
  const bool exists = key != FLS_OUT_OF_INDEXES;
  explicit ThreadSlot(PFLS_CALLBACK_FUNCTION at_end = nullptr) : key(FlsAlloc(at_end)) {}
  void* get() const { return FlsGetValue(key); }
  bool set(void* value) const { return FlsSetValue(key, value); }
};

class Thread {
 public:
  template <void (*Run)(void*)>
  bool start(void* context, size_t stack_bytes) {
    const auto run = [](void* context) -> unsigned { return Run(context), 0; };
    handle_ = reinterpret_cast<HANDLE>(_beginthreadex(nullptr, unsigned(stack_bytes), run, context,
                                                      STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr));
    return handle_ != nullptr;
  }

  void take_callers_cpus() {}  // Here a thread has the CPUs of its process.
  void detach() { CloseHandle(handle_); }
  void join() { WaitForSingleObject(handle_, INFINITE), detach(); }

 private:
  HANDLE handle_;
};

void yield_cpu() { SwitchToThread(); }
void sleep_long() { Sleep(INFINITE); }
bool watch_forks(void (*)(), void (*)(), void (*)()) { return true; }  // There are none.

// An ending thread unwinds nothing, but calls this if its slot is set. So does an ending process.
const ThreadSlot must_stay([](void*) {
  if (!RtlDllShutdownInProgress()) sleep_forever();
});

template <class Steps>
void without_ending(Steps steps) {
  void* const outer = must_stay.get();
  must_stay.set(&steps);
  steps();
  must_stay.set(outer);
}

}  // namespace
}  // namespace knncore
