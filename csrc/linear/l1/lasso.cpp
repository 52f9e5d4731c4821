#include "linear/l1/lasso.hpp"

#include <cmath>

#include "base/row_ops.hpp"

namespace softmargin {

Lasso::Lasso(std::vector<double> residuals, std::vector<double> bias,
             std::span<const size_t> capacities, Team& team)
    : team_(team), residuals_(std::move(residuals)), bias_(std::move(bias)) {
  bias_norm_ = std::sqrt(contiguous_dot<double>(bias_.data(), bias_.data(), bias_.size()));
  for (double& value : bias_) value /= bias_norm_;
  bias_.resize(residuals_.size());
  along_bias_ = contiguous_dot<double>(bias_.data(), residuals_.data(), bias_.size());
  size_t total = 0;
  for (const size_t capacity : capacities)
    columns_.push_back({std::exchange(total, total + capacity)});
  rows_ = Buffer<int32_t>(total);
  values_ = Buffer<double>(total);
}

void Lasso::end_column(size_t j, size_t size, double weight, double damping) {
  Column& column = columns_[j];
  column.end = column.begin + size;
  column.start = column.weight = weight;
  column.damping = column.curvature = damping;
  const auto row = entries(column);
  column.along_bias = dot<double, 1>(row, bias_.data(), 1)[0];
  double unstored = row.size == bias_.size() ? 0 : 1;
  for (size_t at = 0; at < row.size; ++at) {
    const double bias = bias_[row.column(at)], centred = row.values[at] - column.along_bias * bias;
    column.curvature += centred * centred;
    unstored -= bias * bias;
  }
  column.curvature += std::max(unstored, 0.0) * column.along_bias * column.along_bias;
}

double Lasso::negative_gradient(const Column& column) const {
  return dot<double, 1>(entries(column), residuals_.data(), 1)[0] -
         column.along_bias * along_bias_ - column.damping * (column.weight - column.start);
}

void Lasso::move(Column& column, double weight) {
  const double change = weight - std::exchange(column.weight, weight);
  if (change == 0) return;
  add_scaled(entries(column), Pack<double, 1>(-change), residuals_.data(), 1);
  along_bias_ -= change * column.along_bias;
}

void Lasso::solve(double aim) {
  for (int sweeps = 1; sweeps <= 200 && sweep() > aim; ++sweeps) {
    team_.checkpoint();
    if (sweeps % 3 == 0) descend_on_support(aim);
  }
}

// Returns the largest violation that it met.
double Lasso::sweep() {
  double worst = 0;
  for (Column& column : columns_) {
    const double force = negative_gradient(column),
                 total = force + column.curvature * column.weight;
    worst = std::max(worst, column.weight == 0 ? std::abs(force) - 1
                                               : std::abs(force - std::copysign(1, column.weight)));
    const double size = std::abs(total) > 1 ? (std::abs(total) - 1) / column.curvature : 0;
    if (std::isfinite(size)) move(column, std::copysign(size, total));
  }
  return worst;
}

double Lasso::objective() const {
  double sum = contiguous_dot<double>(residuals_.data(), residuals_.data(), residuals_.size());
  sum -= along_bias_ * along_bias_;
  for (const Column& column : columns_) {
    sum += column.damping * std::pow(column.weight - column.start, 2) + 2 * std::abs(column.weight);
  }
  return sum / 2;
}

// While no weight changes sign, the model is a quadratic. This finds the shifts towards its
// minimum, and gives up once more than a few weights have changed sign.
std::vector<Lasso::Coordinate> Lasso::shifts_on_support(double aim) {
  std::vector<Coordinate> support;
  for (Column& column : columns_) {
    if (column.weight == 0 || !(column.curvature > 0)) continue;
    support.push_back({&column, column.weight});
  }
  const auto for_each_coordinate = [&](auto f) {
    team_.for_ranges(support.size(), grain(), [&](size_t begin, size_t end) {
      std::ranges::for_each(std::span(support).subspan(begin, end - begin), f);
    });
  };
  for_each_coordinate(
      [&](Coordinate& c) { c.force = negative_gradient(*c.column) - std::copysign(1, c.from); });
  double previous = std::numeric_limits<double>::infinity();
  for (size_t iteration = 0; iteration < std::min<size_t>(2 * support.size(), 60); ++iteration) {
    double current = 0, worst = 0, crossings = 0;
    for (const Coordinate& c : support) {
      current += c.force * c.force / c.column->curvature;
      worst = std::max(worst, std::abs(c.force));
      crossings += c.shift / c.from < -1;
    }
    if (worst <= aim / 2 || crossings > 0.02 * support.size()) break;

    double curvature = 0, image_along_bias = 0;
    for (Coordinate& c : support) {
      c.direction = c.force / c.column->curvature + current / previous * c.direction;
      image_along_bias += c.direction * c.column->along_bias;
      curvature += c.column->damping * c.direction * c.direction;
    }
    Buffer<double> image = team_.sum_ranges(
        support.size(), parts(), residuals_.size(), [&](size_t begin, size_t end, double* sums) {
          for (const Coordinate& c : std::span(support).subspan(begin, end - begin)) {
            add_scaled(entries(*c.column), Pack<double, 1>(c.direction), sums, 1);
          }
        });
    for (size_t i = 0; i < image.size(); ++i) {
      curvature += std::pow(image[i] -= image_along_bias * bias_[i], 2);
    }
    const double step = current / curvature;
    if (!std::isfinite(step)) break;
    for_each_coordinate([&](Coordinate& c) {
      c.shift += step * c.direction;
      c.force -= step * (dot<double, 1>(entries(*c.column), image.data(), 1)[0] +
                         c.column->damping * c.direction);
    });
    previous = current;
  }
  return support;
}

// Weights that would change sign stop at zero. Up to the first of them, the model surely falls.
void Lasso::descend_on_support(double aim) {
  const std::vector<Coordinate> support = shifts_on_support(aim);
  const auto reach_of = [](const Coordinate& c) {
    return c.shift / c.from < 0 ? -c.from / c.shift : 2;
  };
  double reach = 1;
  for (const Coordinate& c : support) reach = std::min(reach, reach_of(c));
  const double before = objective();
  for (double t = 1;; t = t > 0.01 ? std::max(t / 3, reach) : reach) {
    for (const Coordinate& c : support) move(*c.column, t < reach_of(c) ? c.from + t * c.shift : 0);
    if (t == reach || objective() < before) return;
  }
}

}  // namespace softmargin
