#include "base/probabilities.hpp"

#include <cmath>

#include "base/argmax.hpp"
#include "base/elementary.hpp"
#include "base/team.hpp"

namespace softmargin {
namespace {

constexpr double kImpossible = -700;  // a log probability whose exponential is just above zero
// Votes and margins can disagree, and rounding can tie. The predicted class then leads by a hair.
constexpr double kHair = 1e-9;

template <class F>
SOFTMARGIN_INLINE inline void for_each_pack(size_t count, F f) {
  for_each_span<kPerRegister<double>>(
      count, [&]<int N>(size_t k) SOFTMARGIN_INLINE { f.template operator()<Pack<double, N>>(k); });
}

void find_logits(const double* scores, const double* margins, size_t count,
                 const Calibration& calibration, double* logits) {
  for_each_pack(count, [&]<class Span>(size_t at) {
    const Span margin = Span::load(margins + at);
    Span logit = calibration.score_factor * Span::load(scores + at);
    for (size_t p = 0; p < calibration.pieces; ++p) {
      const Span low = calibration.knots[p], high = calibration.knots[p + 1];
      logit += calibration.slopes[p] * min(max(margin, low), high);
    }
    logit.store(logits + at);
  });
}

// Shifts a row's logits so that the winner's is 0, and the others' are below.
void anchor(double* logits, size_t classes, size_t winner, const bool* is_possible) {
  double top = -INFINITY;
  for (size_t k = 0; k < classes; ++k) top = is_possible[k] ? std::max(top, logits[k]) : top;
  for (size_t k = 0; k < classes; ++k) {
    const double shifted = std::min(std::max(logits[k] - top, kImpossible), -kHair);
    logits[k] = is_possible[k] ? shifted : kImpossible;
  }
  logits[winner] = 0;
}

void normalize(double* logits, size_t rows, size_t classes) {
  std::vector<double> odds(rows * classes);
  for_each_pack(odds.size(), [&]<class Span>(size_t at) {
    const Span exponent = std::numbers::log2e * Span::load(logits + at);
    exp2(max(exponent, Span(kMinExponent<double>))).store(&odds[at]);
  });
  for (size_t at = 0; at < odds.size(); at += classes) {
    const double log_total = std::log(std::reduce(&odds[at], &odds[at] + classes));
    for (size_t k = 0; k < classes; ++k) logits[at + k] -= log_total;
  }
}

}  // namespace

OwnedMatrix log_probabilities(const Matrix& scores, const Matrix& margins,
                              const Calibration& calibration, const Supervision& supervision) {
  const size_t classes = scores.columns;
  OwnedMatrix result = OwnedMatrix::dense<double>(scores.rows, classes);
  Team(supervision).for_ranges(scores.rows, grain_for(8 * classes), [&](size_t begin, size_t end) {
    const size_t first = begin * classes, count = (end - begin) * classes;
    const double* own = static_cast<const double*>(scores.values) + first;
    double* logits = result.typed_values<double>() + first;
    find_logits(own, static_cast<const double*>(margins.values) + first, count, calibration,
                logits);
    for (size_t at = 0; at < count; at += classes) {
      anchor(logits + at, classes, argmax(own + at, classes), calibration.is_possible);
    }
    normalize(logits, end - begin, classes);
  });
  return result;
}

}  // namespace softmargin
