#include "base/team.hpp"

#include <system_error>

namespace softmargin {
namespace {

// Sleeping and waking costs more than most gaps between tasks, so look for a moment first.
// Yielding keeps that harmless when another process wants the core.
template <class Ready>
void linger(Ready ready) {
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (!ready() && std::chrono::steady_clock::now() < until) std::this_thread::yield();
}

}  // namespace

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
  try {
    while (workers_.size() + 1 < std::min(threads_, count)) workers_.emplace_back([&] { serve(); });
  } catch (const std::system_error&) {
    threads_ = workers_.size() + 1;  // The system allows no more.
  }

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
