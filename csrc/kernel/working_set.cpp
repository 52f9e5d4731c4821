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

namespace {

class Choice {
 public:
  Choice(std::span<Variable> variables, int32_t number) : variables_(variables), number_(number) {}

  // Adds the queue's first variables until `size` are chosen.
  void fill(const std::vector<size_t>& queue, size_t size) {
    for (const size_t at : queue) {
      Variable& v = variables_[at];
      if (positions_.size() == size || v.last_chosen == number_) continue;
      if (v.last_chosen != number_ - 1) v.first_chosen = number_;
      v.last_chosen = number_;
      positions_.push_back(at);
    }
  }

  std::vector<size_t> take() {
    std::ranges::sort(positions_);
    return std::move(positions_);
  }

 private:
  std::span<Variable> variables_;
  int32_t number_;
  std::vector<size_t> positions_;
};

// The worst violators on both sides of each group.
class Violators {
 public:
  Violators(const Extremes& extremes, int groups, size_t per_side) : per_side_(per_side) {
    for (int group = 0; group < groups; ++group) {
      sides_.emplace_back(per_side, extremes.lowest[group]);
      sides_.emplace_back(per_side, -extremes.highest[group]);
    }
  }

  void offer(const Variable& v, size_t position) {
    sides_[2 * v.group].offer(v.gradient, position, v.can_rise());
    sides_[2 * v.group + 1].offer(-v.gradient, position, v.can_fall());
  }

  // The sides take turns, from their worst down.
  std::vector<size_t> take() {
    std::vector<std::vector<size_t>> queues;
    for (Shortlist& side : sides_) queues.push_back(side.take());
    std::vector<size_t> positions;
    for (size_t rank = 0; rank < per_side_; ++rank) {
      for (const auto& queue : queues) {
        if (rank < queue.size()) positions.push_back(queue[rank]);
      }
    }
    return positions;
  }

 private:
  size_t per_side_;
  std::vector<Shortlist> sides_;
};

}  // namespace

std::vector<size_t> choose_working_set(std::span<Variable> variables, const Extremes& extremes,
                                       int groups, size_t capacity, int32_t number) {
  if (variables.size() <= capacity) {
    std::vector<size_t> all(variables.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  Shortlist kept(capacity / 2, 0);
  Violators violators(extremes, groups, capacity / 2);
  for (size_t at = 0; at < variables.size(); ++at) {
    const Variable& v = variables[at];
    violators.offer(v, at);
    if (v.last_chosen == number - 1) kept.offer(v.first_chosen, at, v.is_free());
  }
  Choice choice(variables, number);
  choice.fill(kept.take(), capacity);
  choice.fill(violators.take(), capacity);
  return choice.take();
}

std::vector<size_t> choose_neighbourhood(std::span<Variable> variables, const Extremes& extremes,
                                         int groups, size_t capacity, int32_t number,
                                         const Nearness& nearness) {
  constexpr size_t kSeeds = 4;
  Violators violators(extremes, groups, capacity / 16);
  for (size_t at = 0; at < variables.size(); ++at) violators.offer(variables[at], at);
  const std::vector<size_t> worst = violators.take();

  const auto near = nearness(std::span(worst).first(std::min(kSeeds, worst.size())));
  // A variable at a bound counts if its gradient is past the middle.
  const double margin = -extremes.violation() / 2;
  Shortlist nearest(capacity, 0);
  for (size_t at = 0; at < variables.size(); ++at)
    nearest.offer(near[at], at, !extremes.pins(variables[at], margin));

  Choice choice(variables, number);
  choice.fill(worst, capacity);
  choice.fill(nearest.take(), capacity);
  return choice.take();
}

}  // namespace softmargin
