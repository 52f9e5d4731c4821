#include "base/monitor.hpp"

#include <algorithm>
#include <cmath>

namespace softmargin {

constexpr double kProgressUnit = 0x1p-40;

void Monitor::checkpoint() {
  if (abandoned_.load(std::memory_order_relaxed)) throw Interrupted();
  if (!supervision_.poll || std::this_thread::get_id() != caller_) return;
  if (Clock::now() - last_poll_ < kPollInterval) return;
  if (supervision_.poll(supervision_.context, std::min(done_ * kProgressUnit, 1.0)) != 0) {
    abandon();
    throw Interrupted();
  }
  last_poll_ = Clock::now();
}

double Monitor::seconds_spent() const {
  return std::chrono::duration<double>(Clock::now() - start_).count();
}

void Monitor::advance(double share) { done_ += std::llround(share / kProgressUnit); }

Allowance::Allowance(Monitor& monitor, size_t jobs, size_t rounds_left)
    : monitor_(monitor), share_(1.0 / jobs) {
  const double left = std::max(monitor.seconds_left(), 0.0);
  reserved_ = std::isinf(left) ? 0 : left - left / rounds_left;
}

void Allowance::report(double error, double tol) {
  if (tol < 1) reach(std::min(std::log(error) / std::log(tol), 1.0));
}

void Allowance::reach(double done) {
  if (!(done > done_)) return;
  monitor_.advance((done - done_) * share_);
  done_ = done;
}

}  // namespace softmargin
