#include "base/team.hpp"

namespace softmargin {
namespace {

// A call that ends sooner than this would spend more on starting and joining a thread than it
// saves.
constexpr double kSecondsAlone = 200e-6;

// A thread's first exception makes the C library allocate, and abort if it cannot. So that is
// done early, not when the exception is to say that memory has run out.
void prepare_to_throw() { (void)std::current_exception(); }

// Sleeping and waking costs more than most gaps between tasks, so look for a moment first.
// Yielding meanwhile would lose the core to a busy process for the whole of its turn.
template <class Ready>
void linger(Ready ready) {
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!ready() && std::chrono::steady_clock::now() < until);
}

}  // namespace

Team::Team(const Supervision& supervision)
    : monitor_(supervision),
      threads_(std::max(supervision.threads, 1)),
      share_(supervision.share),
      shares_(supervision.shares) {
  prepare_to_throw();
}

Team::~Team() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Team::for_each(size_t count, const std::function<void(size_t)>& task) {
  if (count <= 1 || threads_ == 1 || busy_) {
    for (size_t index = 0; index < count; ++index) {
      checkpoint();
      task(index);
    }
    return;
  }
  hire(count - 1);

  std::unique_lock lock(mutex_);
  busy_ = true;
  task_ = &task;
  started_ = done_ = 0;
  count_ = count;
  wake_.notify_all();
  drain(lock);

  const auto all_done = [&] { return done_ == count; };
  lock.unlock();
  linger(all_done);
  lock.lock();
  while (!finished_.wait_for(lock, Monitor::kPollInterval, all_done)) {
    lock.unlock();
    try {
      checkpoint();
    } catch (const Interrupted&) {
      // The tasks still borrow the caller's stack. They stop at their next checkpoint.
    }
    lock.lock();
  }
  busy_ = false;
  lock.unlock();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  checkpoint();
}

void Team::hire(size_t waiting_tasks) {
  if (workers_.empty()) is_hiring_deferred_ = monitor_.seconds_spent() < kSecondsAlone;
  if (is_hiring_deferred_) return;
  try {
    while (workers_.size() < std::min(threads_ - 1, waiting_tasks)) {
      workers_.emplace_back([this] { serve(); });
    }
  } catch (const std::exception&) {
    // The system allows no more, so the threads that exist do the work.
  }
}

void Team::drain(std::unique_lock<std::mutex>& lock) {
  while (started_ < count_) {
    const size_t index = started_++;
    const bool failed_before = error_ != nullptr;
    lock.unlock();
    std::exception_ptr error;
    try {
      if (!failed_before) {
        checkpoint();
        (*task_)(index);
      }
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error && !error_) {
      error_ = error;
      monitor_.abandon();
    }
    if (++done_ == count_) finished_.notify_one();
  }
}

void Team::serve() {
  prepare_to_throw();
  const auto wanted = [&] { return closing_ || started_ < count_; };
  while (!closing_) {
    linger(wanted);
    std::unique_lock lock(mutex_);
    wake_.wait(lock, wanted);
    drain(lock);
  }
}

void Team::for_ranges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& task) {
  for_each(ceil_div(count, grain),
           [&](size_t range) { task(range * grain, std::min(count, (range + 1) * grain)); });
}

void Team::for_jobs(size_t count, const std::function<void(size_t, Allowance&)>& job) {
  const size_t own = count / shares_ + (share_ < count % shares_);
  for_each(own, [&](size_t index) {
    Allowance allowance(monitor_, own, ceil_div(own - index, threads_));
    job(share_ + index * shares_, allowance);
  });
}

Buffer<double> Team::sum_ranges(size_t count, size_t parts, size_t size,
                                const std::function<void(size_t, size_t, double*)>& task) {
  std::vector<Buffer<double>> sums(std::max<size_t>(parts, 1));
  for_each(sums.size(), [&](size_t part) {
    sums[part] = Buffer<double>(size);
    task(count * part / sums.size(), count * (part + 1) / sums.size(), sums[part].data());
  });
  for (size_t part = 1; part < sums.size(); ++part) {
    for (size_t at = 0; at < size; ++at) sums[0][at] += sums[part][at];
  }
  return std::move(sums[0]);
}

}  // namespace softmargin
