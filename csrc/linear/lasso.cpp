#include "linear/lasso.hpp"

#include <cmath>

#include "base/row_ops.hpp"

namespace softmargin {

Lasso::Lasso(std::vector<double> residuals, std::vector<double> bias)
    : residuals_(std::move(residuals)), bias_(std::move(bias)) {
  bias_norm_ = std::sqrt(contiguous_dot<double>(bias_.data(), bias_.data(), bias_.size()));
  for (double& value : bias_) value /= bias_norm_;
  bias_.resize(residuals_.size());
  along_bias_ = contiguous_dot<double>(bias_.data(), residuals_.data(), bias_.size());
}

void Lasso::add_column(double weight, double damping) {
  Column column{columns_.empty() ? 0 : columns_.back().end,
                rows_.size(),
                weight,
                weight,
                damping,
                0,
                damping};
  const auto row = entries(column);
  column.along_bias = dot<double, 1>(row, bias_.data(), 1)[0];
  double unstored = row.size == bias_.size() ? 0 : 1;
  for (size_t at = 0; at < row.size; ++at) {
    const double bias = bias_[row.column(at)], centred = row.values[at] - column.along_bias * bias;
    column.curvature += centred * centred;
    unstored -= bias * bias;
  }
  column.curvature += std::max(unstored, 0.0) * column.along_bias * column.along_bias;
  columns_.push_back(column);
}

double Lasso::pull(const Column& column) const {
  return dot<double, 1>(entries(column), residuals_.data(), 1)[0] -
         column.along_bias * along_bias_ - column.damping * (column.weight - column.start);
}

void Lasso::move(Column& column, double weight) {
  const double change = weight - std::exchange(column.weight, weight);
  if (change == 0) return;
  add_scaled(entries(column), Pack<double, 1>(-change), residuals_.data(), 1);
  along_bias_ -= change * column.along_bias;
}

void Lasso::solve(double aim, Team& team) {
  for (int sweeps = 1; sweeps <= 200 && sweep() > aim; ++sweeps) {
    team.checkpoint();
    if (sweeps % 3 == 0) descend_on_support(aim);
  }
}

// Returns the largest violation that it met.
double Lasso::sweep() {
  double worst = 0;
  for (Column& column : columns_) {
    const double force = pull(column), total = force + column.curvature * column.weight;
    worst = std::max(worst, column.weight == 0 ? std::abs(force) - 1
                                               : std::abs(force - std::copysign(1, column.weight)));
    const double size = std::abs(total) > 1 ? (std::abs(total) - 1) / column.curvature : 0;
    if (std::isfinite(size)) move(column, std::copysign(size, total));
  }
  return worst;
}

// While no weight changes sign, the model is a quadratic. Stops where the first reaches zero.
void Lasso::descend_on_support(double aim) {
  struct Coordinate {
    Column* column;
    double force, direction = 0;
  };
  std::vector<Coordinate> support;
  for (Column& column : columns_) {
    if (column.weight == 0 || !(column.curvature > 0)) continue;
    support.push_back({&column, pull(column) - std::copysign(1, column.weight)});
  }
  std::vector<double> image(residuals_.size());
  double previous = std::numeric_limits<double>::infinity();
  for (size_t iteration = 0; iteration < std::min<size_t>(2 * support.size(), 60); ++iteration) {
    double current = 0, worst = 0;
    for (const Coordinate& c : support) {
      current += c.force * c.force / c.column->curvature;
      worst = std::max(worst, std::abs(c.force));
    }
    if (worst <= aim / 2) return;

    std::ranges::fill(image, 0);
    double bend = 0, image_along_bias = 0, reach = std::numeric_limits<double>::infinity();
    for (Coordinate& c : support) {
      c.direction = c.force / c.column->curvature + current / previous * c.direction;
      add_scaled(entries(*c.column), Pack<double, 1>(c.direction), image.data(), 1);
      image_along_bias += c.direction * c.column->along_bias;
      bend += c.column->damping * c.direction * c.direction;
      if (c.direction * c.column->weight < 0)
        reach = std::min(reach, -c.column->weight / c.direction);
    }
    for (size_t i = 0; i < image.size(); ++i)
      bend += std::pow(image[i] - image_along_bias * bias_[i], 2);
    const double step = std::min(current / bend, reach);
    if (!std::isfinite(step)) return;

    for (Coordinate& c : support) {
      const bool vanishes = step == -c.column->weight / c.direction;
      c.column->weight = vanishes ? 0 : c.column->weight + step * c.direction;
    }
    for (size_t i = 0; i < image.size(); ++i) residuals_[i] -= step * image[i];
    along_bias_ -= step * image_along_bias;
    if (step == reach) return;
    for (Coordinate& c : support) c.force = pull(*c.column) - std::copysign(1, c.column->weight);
    previous = current;
  }
}

}  // namespace softmargin
