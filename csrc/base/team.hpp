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
    if (is_hiring_deferred_) hire();
    monitor_.checkpoint();
  }

  // Calls task(0), ..., task(count - 1), and rethrows the first exception. A task may call
  // this too, and idle threads then share its work.
  void for_each(size_t count, const std::function<void(size_t)>& task);

  // Calls task(begin, end) on ranges of `grain` items.
  void for_ranges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& task);

  // The grain, a multiple of `least` up to `most`, that leaves each thread a few ranges. Only for
  // work whose result is the same however it is cut.
  size_t even_grain(size_t count, size_t least, size_t most) const {
    return std::clamp(round_up(count / (4 * threads_), least), least, most);
  }

  // Runs our share of some independent solvers, dividing the time limit so that each gets its turn.
  // No more than `at_once` run together, and the other threads help those.
  void for_jobs(size_t count, size_t at_once, const std::function<void(size_t, Allowance&)>& job);

  // Cuts `count` items into `parts` ranges. task(begin, end, sums) adds a range's terms to
  // `size` zeros, and the totals are returned.
  Buffer<double> sum_ranges(size_t count, size_t parts, size_t size,
                            const std::function<void(size_t, size_t, double*)>& task);

  // How many parts suit that. Each has sums of its own, which must be few beside the part's work.
  static size_t parts_for(size_t work, size_t size) {
    return std::clamp<size_t>(work / std::max<size_t>(16 * size, 1 << 16), 1, 8);
  }

 private:
  // The tasks of one call to for_each.
  struct Batch {
    const std::function<void(size_t)>& task;
    const size_t count;
    const Batch* const parent;  // whose task made the call
    size_t started = 0;
    std::atomic<size_t> done = 0;
  };

  void hire();
  void serve();
  void work_until(const std::function<bool()>& is_over, const Batch* within);
  Batch* open_batch(const Batch* within) const;
  void run_next(Batch& batch, std::unique_lock<std::mutex>& lock);

  static thread_local const Batch* running_;

  Monitor monitor_;
  const size_t threads_, share_, shares_;
  bool is_hiring_deferred_ = false;  // written only while there are no workers

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> workers_;
  std::vector<Batch*> open_;  // with tasks to start, the oldest first
  std::exception_ptr error_;
  // Atomic so that other threads can watch them without the mutex.
  std::atomic<size_t> openings_ = 0, unstarted_ = 0, working_ = 1;
  std::atomic<bool> closing_ = false;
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
