// How a linear fit goes about its work. Every plan reaches the same optimum.
//
// The caller chooses it (training/plan.py). One choice is left to the core, since it differs from
// one subproblem to the next and is revised on the way: see newton/takeover.hpp.
#pragma once

#include <cstddef>

namespace softmargin {

// The working copy of X, if there is one. A dense copy needs single precision. The row space
// (data/row_space.hpp) needs dense X.
enum class Layout : int { in_place, dense, sparse, row_space };

enum class Solver : int {
  cheaper,  // of the next two
  descent,
  newton,
  short_lists,      // for Crammer–Singer with a soft margin; see descent/short_lists.hpp
  proximal_newton,  // for the L1 penalty, which it implies; needs double precision and no copy
};

struct Plan {
  bool single_precision = false;
  Layout layout = Layout::in_place;
  Solver solver = Solver::cheaper;
  size_t lanes = 1;             // one-against-all machines in a job, at most two cache lines' worth
  double memory = 0;            // bytes for the jobs that run at once; one always may
  size_t parts = 1;             // of a sweep with one output: 1, or 2 (descent/cocoa.hpp)
  bool momentum = false;        // whether slow sweeps may get it (descent/momentum.hpp)
  bool sampling = false;        // whether Newton's method may start on a sample (newton/sample.hpp)
  bool sparse_weights = false;  // in the result, if that turns out smaller
};

}  // namespace softmargin
