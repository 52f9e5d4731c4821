#include "base/team.hpp"

namespace softmargin {
namespace {

// A call that ends sooner than this would spend more on starting and joining a thread than it
// saves.
constexpr double kSecondsAlone = 200e-6;

// A thread's first exception makes the C library allocate, and abort if it cannot. So that is
// done early, not when the exception is to say that memory has run out.
void prepare_to_throw() { (void)std::current_exception(); }

// Sleeping and waking costs more than most gaps between tasks, so a thread looks for a moment
// first. Yielding meanwhile would lose the core to a busy process for the whole of its turn.
class Lingering {
 public:
  template <class Ready>
  void wait_for(Ready ready) {
    began_ = Clock::now();
    while (!ready() && Clock::now() < began_ + patience_);
  }

  // After any sleep that followed. Waits that are all long show that the cores are wanted
  // elsewhere.
  void learn() { patience_ = Clock::now() < began_ + kLongest ? kLongest : patience_ / 2; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::duration kLongest = std::chrono::microseconds(100);

  Clock::time_point began_;
  Clock::duration patience_ = kLongest;
};

}  // namespace

thread_local const Team::Batch* Team::running_ = nullptr;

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
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Team::for_each(size_t count, const std::function<void(size_t)>& task) {
  // While no thread could help, the tasks run here, which spares them the lock.
  size_t first = 0;
  for (; first < count && (first + 1 == count || working_ + unstarted_ >= threads_); ++first) {
    checkpoint();
    task(first);
  }
  if (first == count) return;

  Batch batch{task, count, running_, first, first};
  {
    const std::lock_guard lock(mutex_);
    open_.push_back(&batch);
    unstarted_ += count - first;
    ++openings_;
    --working_;
  }
  changed_.notify_all();
  hire();
  work_until([&] { return batch.done == count; }, &batch);
  ++working_;
  if (const std::lock_guard lock(mutex_); error_) std::rethrow_exception(error_);
  checkpoint();
}

void Team::hire() {
  const std::lock_guard lock(mutex_);
  if (workers_.empty()) is_hiring_deferred_ = monitor_.seconds_spent() < kSecondsAlone;
  if (is_hiring_deferred_) return;
  try {
    while (workers_.size() + 1 < std::min<size_t>(threads_, working_ + unstarted_)) {
      workers_.emplace_back([this] { serve(); });
    }
  } catch (const std::exception&) {
    // The system allows no more, so the threads that exist do the work.
  }
}

void Team::serve() {
  prepare_to_throw();
  running_ = nullptr;  // Its first use allocates too.
  work_until([&] { return closing_.load(); }, nullptr);
}

// A thread that waits for its batch takes only tasks `within` it, since any other could be long.
void Team::work_until(const std::function<bool()>& is_over, const Batch* within) {
  Lingering lingering;
  std::unique_lock lock(mutex_);
  while (!is_over()) {
    if (Batch* batch = open_batch(within)) {
      run_next(*batch, lock);
      continue;
    }
    const auto has_news = [&, seen = openings_.load()] { return is_over() || openings_ != seen; };
    lock.unlock();
    lingering.wait_for(has_news);
    lock.lock();
    changed_.wait_for(lock, Monitor::kPollInterval, has_news);
    lingering.learn();
    lock.unlock();
    try {
      monitor_.checkpoint();
    } catch (const Interrupted&) {
      // The tasks still borrow the caller's stack. They stop at their next checkpoint.
    }
    lock.lock();
  }
}

// The oldest has the largest tasks.
Team::Batch* Team::open_batch(const Batch* within) const {
  const auto found = std::ranges::find_if(open_, [&](const Batch* batch) {
    while (batch && batch != within) batch = batch->parent;
    return batch == within;
  });
  return found == open_.end() ? nullptr : *found;
}

void Team::run_next(Batch& batch, std::unique_lock<std::mutex>& lock) {
  const size_t index = batch.started++;
  if (batch.started == batch.count) std::erase(open_, &batch);
  ++working_;
  --unstarted_;
  const bool has_failed = error_ != nullptr;
  lock.unlock();
  const Batch* outer = std::exchange(running_, &batch);
  std::exception_ptr error;
  try {
    if (!has_failed) {
      checkpoint();
      batch.task(index);
    }
  } catch (...) {
    error = std::current_exception();
  }
  running_ = outer;
  lock.lock();
  --working_;
  if (error && !error_) {
    error_ = error;
    monitor_.abandon();
  }
  if (++batch.done == batch.count) changed_.notify_all();
}

void Team::for_ranges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& task) {
  for_each(ceil_div(count, grain),
           [&](size_t range) { task(range * grain, std::min(count, (range + 1) * grain)); });
}

void Team::for_jobs(size_t count, size_t at_once,
                    const std::function<void(size_t, Allowance&)>& job) {
  const size_t own = count / shares_ + (share_ < count % shares_);
  const size_t runners = std::min({own, std::max<size_t>(at_once, 1), threads_});
  std::atomic<size_t> next = 0;
  for_each(runners, [&](size_t) {
    for (size_t index; (index = next++) < own;) {
      checkpoint();
      Allowance allowance(monitor_, own, ceil_div(own - index, runners));
      job(share_ + index * shares_, allowance);
    }
  });
}

Buffer<double> Team::sum_ranges(size_t count, size_t parts, size_t size,
                                const std::function<void(size_t, size_t, double*)>& task) {
  std::vector<Buffer<double>> sums(std::max<size_t>(parts, 1));
  for_each(sums.size(), [&](size_t part) {
    sums[part] = Buffer<double>(size);
    task(count * part / sums.size(), count * (part + 1) / sums.size(), sums[part].data());
  });
  for_ranges(size, grain_for(sums.size()), [&](size_t begin, size_t end) {
    for (size_t part = 1; part < sums.size(); ++part) {
      for (size_t at = begin; at < end; ++at) sums[0][at] += sums[part][at];
    }
  });
  return std::move(sums[0]);
}

}  // namespace softmargin
