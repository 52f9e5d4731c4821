// Which variables to solve for next.
#pragma once

#include <functional>
#include <vector>

#include "kernel/dual.hpp"

namespace softmargin {

// Keeps the `capacity` most urgent candidates, of those that reach `floor`.
class Shortlist {
 public:
  Shortlist(size_t capacity, double floor) : capacity_(capacity), floor_(floor) {}

  // `is_eligible` is an argument so that the caller need not branch on it.
  void offer(double urgency, size_t position, bool is_eligible = true) {
    if ((urgency >= floor_) & is_eligible) add(urgency, position);
  }

  // The most urgent first.
  std::vector<size_t> take();

 private:
  struct Candidate {
    double urgency;
    uint32_t scrambled, position;
    bool operator>(const Candidate& other) const {
      return urgency != other.urgency ? urgency > other.urgency : scrambled > other.scrambled;
    }
  };

  void add(double urgency, uint32_t position);
  void trim();

  size_t capacity_;
  double floor_;
  std::vector<Candidate> candidates_;
};

// The positions of at most `capacity` variables, in rising order: the worst violators on
// both sides of each group, and free variables of the last set, without which the sets would
// undo each other's work. Marks them as chosen in set `number`.
std::vector<size_t> choose_working_set(std::span<Variable> variables, const Extremes& extremes,
                                       int groups, size_t capacity, int32_t number);

// How near each variable's row lies to the rows of those at the given positions.
using Nearness = std::function<std::vector<double>(std::span<const size_t>)>;

// The same, for when the free variables are many times the capacity. Violators from all over the
// data then hardly affect each other, and what a set gains, their neighbours soon undo. So this
// set is a few violators and the free variables nearest to the worst of them.
std::vector<size_t> choose_neighbourhood(std::span<Variable> variables, const Extremes& extremes,
                                         int groups, size_t capacity, int32_t number,
                                         const Nearness& nearness);

}  // namespace softmargin
