// Threads that live for one call, so that nothing is left over to hang after a fork.
//
// Results never depend on the number of threads, because callers cut work into tasks by
// its size alone and combine the tasks' results in a fixed order. A task must never wait
// for another, since the caller may have to run them all.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/buffer.hpp"
#include "base/monitor.hpp"
#include "base/pack.hpp"

namespace softmargin {

class Team {
 public:
  explicit Team(const Supervision& supervision);
  ~Team();

  size_t threads() const { return threads_; }

  // Throws Interrupted once the work is abandoned. A long task must call it every few rows,
  // which is also when a call that has proved long starts its threads.
  void checkpoint() {
    if (is_hiring_deferred_) hire(count_ - started_);
    monitor_.checkpoint();
  }

  // Calls task(0), ..., task(count - 1), and rethrows the first exception. A call from
  // inside a task runs on that task's thread, unless it is the only task.
  void for_each(size_t count, const std::function<void(size_t)>& task);

  // Calls task(begin, end) on ranges of `grain` items.
  void for_ranges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& task);

  // Runs our share of some independent solvers, dividing the time limit so that each gets its turn.
  void for_jobs(size_t count, const std::function<void(size_t, Allowance&)>& job);

  // Cuts `count` items into `parts` ranges. task(begin, end, sums) adds a range's terms to
  // `size` zeros, and the totals are returned.
  Buffer<double> sum_ranges(size_t count, size_t parts, size_t size,
                            const std::function<void(size_t, size_t, double*)>& task);

 private:
  void hire(size_t waiting_tasks);
  void serve();
  void drain(std::unique_lock<std::mutex>& lock);

  Monitor monitor_;
  const size_t threads_, share_, shares_;
  std::vector<std::thread> workers_;
  bool is_hiring_deferred_ = false;  // written only while there are no workers

  std::mutex mutex_;
  std::condition_variable wake_, finished_;
  const std::function<void(size_t)>* task_ = nullptr;
  std::exception_ptr error_;
  // Written under the mutex, and atomic so that a waiting thread can watch them without it.
  std::atomic<size_t> count_ = 0, started_ = 0, done_ = 0;
  std::atomic<bool> busy_ = false, closing_ = false;
};

// Checkpoints for a loop whose steps are too short to pay for one each. It needs no team.
class Pulse {
 public:
  explicit Pulse(Team* team) : team_(team) {}

  SOFTMARGIN_INLINE void operator()() {
    if (++steps_ == 0 && team_) team_->checkpoint();
  }

 private:
  Team* team_;
  uint16_t steps_ = 0;
};

// How many items make a task that is worth handing to a thread.
inline size_t grain_for(size_t operations_per_item) {
  return std::max<size_t>(1, (size_t{1} << 17) / std::max<size_t>(operations_per_item, 1));
}

}  // namespace softmargin
