// From documents straight to a linear model's scores, with no matrix in between.
#pragma once

#include "text/reader.hpp"
#include "text/weighting.hpp"

namespace softmargin {

// Some of a model's features. Each block's columns follow those of the one before.
struct Block {
  size_t field = 0;  // which of a row's texts it reads
  Family family;
  Weighting weighting;
};

struct Scorer {
  std::vector<Block> blocks;
  Matrix weights;  // features × outputs
  const double* intercepts = nullptr;

  // `fields` are equally long. Fills a row of `scores` for each of their rows.
  void score(const std::vector<std::vector<std::string_view>>& fields, double* scores,
             const Supervision& supervision) const;
};

}  // namespace softmargin
