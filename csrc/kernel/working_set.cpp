#include "kernel/working_set.hpp"

#include <numeric>

namespace softmargin {
namespace {

// Keeps the `capacity` candidates with the greatest urgency.
class Shortlist {
 public:
  Shortlist(size_t capacity, double floor) : capacity_(capacity), floor_(floor) {}

  void offer(double urgency, size_t position) {
    if (urgency < floor_) return;
    // Ties are common at the start. Scrambling spreads the choice over the file.
    candidates_.push_back(
        {urgency, static_cast<uint32_t>(position) * 2654435761u, static_cast<uint32_t>(position)});
    if (candidates_.size() >= 4 * capacity_) trim();
  }

  // The most urgent first.
  std::vector<size_t> take() {
    trim();
    std::sort(candidates_.begin(), candidates_.end(), std::greater());
    std::vector<size_t> positions;
    for (const Candidate& candidate : candidates_) positions.push_back(candidate.position);
    return positions;
  }

 private:
  struct Candidate {
    double urgency;
    uint32_t scrambled, position;
    bool operator>(const Candidate& other) const {
      return urgency != other.urgency ? urgency > other.urgency : scrambled > other.scrambled;
    }
  };

  void trim() {
    if (candidates_.size() <= capacity_) return;
    std::nth_element(candidates_.begin(), candidates_.begin() + capacity_, candidates_.end(),
                     std::greater());
    floor_ = candidates_[capacity_].urgency;
    candidates_.resize(capacity_);
  }

  size_t capacity_;
  double floor_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<size_t> choose_working_set(std::span<Variable> variables, const Extremes& extremes,
                                       size_t capacity, int32_t number) {
  std::vector<size_t> chosen;
  if (variables.size() <= capacity) {
    chosen.resize(variables.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }

  constexpr double kNever = -std::numeric_limits<double>::infinity();
  Shortlist rising(capacity / 2, extremes.lowest), falling(capacity / 2, -extremes.highest);
  Shortlist kept(capacity / 2, 0);
  for (size_t at = 0; at < variables.size(); ++at) {
    const Variable& v = variables[at];
    rising.offer(v.can_rise() ? v.gradient : kNever, at);
    falling.offer(v.can_fall() ? -v.gradient : kNever, at);
    if (v.last_chosen == number - 1 && v.is_free()) kept.offer(v.freshness, at);
  }

  const auto choose = [&](size_t at) {
    if (chosen.size() == capacity || variables[at].last_chosen == number) return;
    if (variables[at].last_chosen != number - 1) variables[at].freshness = number;
    variables[at].last_chosen = number;
    chosen.push_back(at);
  };
  for (const size_t at : kept.take()) choose(at);
  const std::vector<size_t> up = rising.take(), down = falling.take();
  for (size_t rank = 0; rank < capacity; ++rank) {
    if (rank < up.size()) choose(up[rank]);
    if (rank < down.size()) choose(down[rank]);
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace softmargin
