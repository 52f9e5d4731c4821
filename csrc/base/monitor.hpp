// How the caller watches and stops native work.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <limits>
#include <thread>

namespace softmargin {

struct Supervision {
  int threads = 1;
  double seconds = std::numeric_limits<double>::infinity();
  // Called now and then, on the calling thread only, with the share of the work that is
  // done. A non-zero answer abandons the work.
  int (*poll)(void* context, double done) = nullptr;
  void* context = nullptr;
  // Of the solvers' jobs, run only those whose number leaves the remainder `share` when divided
  // by `shares`. The others' outputs stay zero, so the results of all shares add up to the whole.
  size_t share = 0, shares = 1;
};

struct Interrupted : std::exception {};

// Why a solver stopped.
enum class Stop : int {
  converged,
  out_of_time,
  out_of_iterations,
  stalled,       // rounding error hides any further progress
  inseparable,   // the dual proves that there is no hard margin
  no_separator,  // the search for a hard margin ended without one
  no_margin,     // ν is too small to leave a margin
};

// A hard margin narrower than this share of the data's radius counts as none.
inline constexpr double kNarrowestMargin = 1e-6;

class Monitor {
 public:
  static constexpr std::chrono::milliseconds kPollInterval{50};

  explicit Monitor(const Supervision& supervision) : supervision_(supervision) {}

  // Throws Interrupted once the work is abandoned. Cheap enough for every few rows.
  void checkpoint();
  void abandon() { abandoned_ = true; }

  double seconds_spent() const;
  double seconds_left() const { return supervision_.seconds - seconds_spent(); }
  void advance(double share);

 private:
  using Clock = std::chrono::steady_clock;

  Supervision supervision_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_poll_ = start_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<long long> done_ = 0;  // in units of 2⁻⁴⁰
};

// One job's part of the time limit and of the progress bar.
class Allowance {
 public:
  // `rounds_left` jobs, this one included, will run one after another on this thread.
  Allowance(Monitor& monitor, size_t jobs, size_t rounds_left);
  Allowance(const Allowance&) = delete;
  ~Allowance() { reach(1); }

  double seconds_left() const { return monitor_.seconds_left() - reserved_; }
  bool expired() const { return monitor_.seconds_left() <= reserved_; }

  // Progress is how far, on a log scale, an error that starts near 1 has come to `tol`.
  void report(double error, double tol);

 private:
  void reach(double done);

  Monitor& monitor_;
  double share_;
  double reserved_;  // seconds kept for later jobs
  double done_ = 0;
};

}  // namespace softmargin
