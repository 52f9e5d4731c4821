#include "kernel/working_set.hpp"

#include <numeric>

namespace softmargin {

void Shortlist::add(double urgency, uint32_t position) {
  // Ties are common at the start. Scrambling spreads the choice over the file.
  candidates_.push_back({urgency, position * 2654435761u, position});
  if (candidates_.size() >= 4 * capacity_) trim();
}

void Shortlist::trim() {
  if (candidates_.size() <= capacity_) return;
  std::nth_element(candidates_.begin(), candidates_.begin() + capacity_, candidates_.end(),
                   std::greater());
  floor_ = candidates_[capacity_].urgency;
  candidates_.resize(capacity_);
}

std::vector<size_t> Shortlist::take() {
  trim();
  std::sort(candidates_.begin(), candidates_.end(), std::greater());
  std::vector<size_t> positions;
  for (const Candidate& candidate : candidates_) positions.push_back(candidate.position);
  return positions;
}

std::vector<size_t> choose_working_set(std::span<Variable> variables, const Extremes& extremes,
                                       int groups, size_t capacity, int32_t number) {
  std::vector<size_t> chosen;
  if (variables.size() <= capacity) {
    chosen.resize(variables.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }

  Shortlist kept(capacity / 2, 0);
  std::vector<Shortlist> sides;
  for (int group = 0; group < groups; ++group) {
    sides.emplace_back(capacity / 2, extremes.lowest[group]);
    sides.emplace_back(capacity / 2, -extremes.highest[group]);
  }
  for (size_t at = 0; at < variables.size(); ++at) {
    const Variable& v = variables[at];
    sides[2 * v.group].offer(v.gradient, at, v.can_rise());
    sides[2 * v.group + 1].offer(-v.gradient, at, v.can_fall());
    if (v.last_chosen == number - 1) kept.offer(v.first_chosen, at, v.is_free());
  }

  const auto choose = [&](size_t at) {
    if (chosen.size() == capacity || variables[at].last_chosen == number) return;
    if (variables[at].last_chosen != number - 1) variables[at].first_chosen = number;
    variables[at].last_chosen = number;
    chosen.push_back(at);
  };
  for (const size_t at : kept.take()) choose(at);
  std::vector<std::vector<size_t>> queues;
  for (Shortlist& side : sides) queues.push_back(side.take());
  for (size_t rank = 0; rank < capacity; ++rank) {
    for (const auto& queue : queues) {
      if (rank < queue.size()) choose(queue[rank]);
    }
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace softmargin
